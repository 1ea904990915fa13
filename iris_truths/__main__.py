from iris_truths.cli import main

main()
