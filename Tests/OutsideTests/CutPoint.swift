import TestSupport

/// One of the system calls by which a command changes the disk.
struct CutPoint: CustomStringConvertible {
    /// A `?` lets strace pass over a call that the architecture does not have.
    private static let calls = """
        write,writev,pwrite64,pwritev,ftruncate,fsync,fdatasync,?rename,?renameat,renameat2,\
        ?link,linkat,?unlink,unlinkat,?mkdir,mkdirat,?rmdir
        """

    let call: String
    /// Counts the calls of that name from 1.
    let number: Int

    var description: String { "\(call) \(number)" }

    /// Runs the command to its end, and lists its points in order. Only its first thread does any I/O.
    static func all(of arguments: String, on bench: Workbench) throws -> [Self] {
        var counts: [String: Int] = [:]
        return try bench.run("strace -qq -o trace -e 'trace=\(calls)' vaultctl \(arguments) > /dev/null; cat trace")
            .split(separator: "\n").map { line in
                let call = String(line.prefix { $0 != "(" })
                counts[call, default: 0] += 1
                return Self(call: call, number: counts[call, default: 0])
            }
    }

    /// The start of a command line that sends `signal` to a program as it enters this call.
    func strace(sending signal: Int32) -> String {
        "strace -o trace -e trace=\(call) -e inject=\(call):signal=\(signal):when=\(number)"
    }
}
