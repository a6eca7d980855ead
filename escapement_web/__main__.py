from escapement_web.cli import main

main()
