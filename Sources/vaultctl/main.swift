import VaultSystem

Process.harden()
Memory.keepSpareHeap()
Process.exit(Program.run(Process.arguments))
