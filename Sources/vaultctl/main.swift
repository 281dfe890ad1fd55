import System

Process.harden()
Process.exit(Program.run(Process.arguments))
