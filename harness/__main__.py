from tdcheck.cli import main

main()
