@echo off
rem The artour command.
setlocal
set "ARTOUR_LAUNCHER=%~f0"
set PYTHONHOME=
set PYTHONPATH=
set PYTHONNOUSERSITE=1
set PYTHONUTF8=1
rem Windows reads this file as it goes, and an upgrade may replace it meanwhile, so the rest is one line.
rem After a double click the window would close on an error before it could be read.
"%~dp0@BUILD@\python.exe" -P -m artour %* || (if "%~1"=="" pause) & call exit /b %%errorlevel%%
