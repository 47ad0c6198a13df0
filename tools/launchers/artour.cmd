@echo off
rem The artour command.
setlocal
set "ARTOUR_LAUNCHER=%~f0"
set PYTHONHOME=
set PYTHONPATH=
set PYTHONNOUSERSITE=1
set PYTHONUTF8=1
rem Windows reads this file as it goes, and an upgrade may replace it meanwhile, so the rest is one line.
rem Variables are filled in before a line runs, so the status is tested instead. A crash has a negative one.
rem After a double click the window would close on an error before it could be read.
"%~dp0@BUILD@\python.exe" -P -m artour %* || (if "%~1"=="" pause) & if errorlevel 2 (exit /b 2) else if errorlevel 1 (exit /b 1) else if errorlevel 0 (exit /b 0) else exit /b 1
