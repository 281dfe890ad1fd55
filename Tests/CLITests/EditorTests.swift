import Glibc
import TestSupport
import Testing
import VaultBasics
import VaultSystem

@Suite struct EditorTests {
    /// Each editor is set to keep every file that it can, in the sandbox. The keys search, copy, add and save.
    private static let sessions = [
        "vim": (
            ".vimrc",
            "set nocompatible backup undofile swapfile updatecount=1 viminfo='9,<9,/9,h directory=~ backupdir=~ undodir=~",
            "/zq7Marker\ryyA-more\u{1b}:wq\r"
        ),
        "nano": (
            ".config/nano/nanorc", "set backup\nset backupdir .\nset historylog\nset positionlog",
            "\u{17}zq7Marker\r\u{05}-more\u{0f}\r\u{18}"
        ),
    ]

    /// Runs `command` and types into its editor, and returns the writes of the marker to anything but memory.
    private func leaks(of command: String, editor: String, in sandbox: Sandbox) throws -> String {
        let (file, settings, keys) = try #require(Self.sessions[editor])
        try sandbox.write(file, settings + "\n")
        try sandbox.makeDirectory(".local/share")
        sandbox.environment["EDITOR"] = editor
        // vaultctl is not dumpable, so only root can see its buffers; the root of a user namespace will do.
        let strace =
            (Process.userID == 0 ? "" : "unshare --map-root-user ")
            + "strace -f -qq -y -s 100000 -o trace -e trace=write,pwrite64,writev,pwritev,pwritev2"
        let session = try sandbox.terminal(shell: "\(strace) \(command)")
        try session.expect("zq7Marker")
        session.type(keys)
        try session.wait().succeeded()
        return try sandbox.shell("grep -a zq7Marker trace | grep -avE '^[0-9]+ +[a-z0-9]+.[0-9]+<(/dev/|pipe:)'").stdout
    }

    @Test(arguments: ["vim", "nano"]) func aRealEditorWritesNothingOfTheValueToADisk(editor: String) throws {
        let sandbox = try Sandbox.withVault()
        // The sandbox stands for a disk, even on a machine whose /tmp is in memory.
        sandbox.environment["XDG_RUNTIME_DIR"] = nil
        try sandbox.run(["put", "a"], input: "zq7Marker").succeeded()
        #expect(try leaks(of: "vaultctl edit a", editor: editor, in: sandbox) == "")
        try sandbox.check(
            """
            $ vaultctl get a --json | jq .value; grep -rla zq7Marker . --exclude=trace
            "zq7Marker-more"
            exit 1
            $ place=$(grep -ao '/dev/shm/vaultctl-[a-z0-9]*' trace | sort -u); test "$place" && test ! -e "$place"
            """)
    }

    @Test(arguments: ["vim", "nano"]) func leftToItselfTheEditorWould(editor: String) throws {
        let sandbox = try Sandbox()
        let plain = #"sh -c 'f=$(mktemp -p /dev/shm); printf zq7%s Marker >$f; $EDITOR $f; rm $f'"#
        #expect(try leaks(of: plain, editor: editor, in: sandbox).contains(sandbox.root))
    }

    @Test(arguments: [SIGTERM, SIGHUP, SIGKILL]) func theDirectoryGoesHoweverTheCommandEnds(signal: Int32) throws {
        let sandbox = try Sandbox.withVault()
        sandbox.environment["EDITOR"] = #"sh -c 'echo text >$0; echo ${0%/*} >place; echo ready; exec sleep 600'"#
        let command = try sandbox.start(["-q", "edit", "a"])
        try command.expect("ready")
        let place = String(try sandbox.read("place").text.dropLast())
        #expect(sandbox.exists(place))
        command.signal(signal, toGroup: signal == SIGKILL)
        try command.wait()
        if signal == SIGKILL { try sandbox.wait(for: "the directory to go") { !sandbox.exists(place) } }
        #expect(try !sandbox.exists(place) && sandbox.run(["list"]).stdout == "")
    }

    @Test func controlCIsTheEditorsToHandle() throws {
        let sandbox = try Sandbox.withVault()
        sandbox.environment["EDITOR"] = #"sh -c 'trap "" INT; printf "Text: "; read text; echo $text >$0'"#
        let session = try sandbox.terminal(["-q", "edit", "a"])
        try session.expect("Text: ")
        session.control("C")
        try session.expect("^C")
        session.enter("kept")
        try session.wait().succeeded()
        #expect(try sandbox.run(["get", "a"]).stdout == "kept")
    }

    @Test(.enabled(if: Process.userID == 0, "needs root")) func withNoPlaceInMemoryItRefuses() throws {
        try Sandbox.withVault().check(
            """
            $ truncate -s 4M image; mkfs.ext4 -q image; unset TMPDIR XDG_RUNTIME_DIR
            > EDITOR=false unshare -m sh -ec 'mount -o loop image /dev/shm; mount --bind -o ro /tmp /tmp; vaultctl edit a'
            2> vaultctl: error: there is no directory in memory, and the text must not reach a disk
            2> vaultctl: hint: set XDG_RUNTIME_DIR to a directory on a tmpfs, or mount one at /dev/shm
            exit 11
            """)
    }
}
