@echo off
rem Opens a browser profile that uses the running artour.
call "%~dp0artour.cmd" browser %* || pause
