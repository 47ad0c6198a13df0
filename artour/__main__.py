from artour.cli import main

# Worker processes load this module again.
if __name__ == "__main__":
    main()
