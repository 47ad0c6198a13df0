from artour.cli import main

main()
