@echo off
rem run.cmd starts artour. It only finds a Python for tools\run.py, which says what else it does.
setlocal
set PYTHONUTF8=1
call :try "%~dp0.venv\Scripts\python.exe" && goto run
call :try py -3 && goto run
call :try python && goto run
call :try uv run --no-project --python 3.13 python && goto run
echo artour needs Python 3.12 or newer. Install that, or uv, and run this again. 1>&2
exit /b 1

:try
set python=%*
%python% -c "import sys; sys.exit(sys.version_info < (3, 12))" >nul 2>&1
exit /b %errorlevel%

:run
%python% -P "%~dp0tools\run.py" %*
