from robotrl.cli.main import main

main()
