from pppl.cli.main import main

main()
