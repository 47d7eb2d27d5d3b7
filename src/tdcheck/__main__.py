from tdcheck.ui.cli import main

main()
