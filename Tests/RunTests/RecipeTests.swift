import TestSupport
import Testing
import VaultBasics

/// Runs docs/recipes.md with the real programs.
@Suite(.enabled(if: RecipeBench.isReady, "needs root, and Scripts/test-servers.sh")) struct RecipeTests {
    private let bench: RecipeBench
    private let password = RecipeBench.password
    private var sandbox: Sandbox { bench.sandbox }

    init() throws { bench = try RecipeBench() }

    private func recipe(_ section: String) throws -> String { try bench.guide.text(in: section) }

    @Test func everyRecipeHasATest() {
        #expect(
            Set(bench.guide.blocks.map(\.section)) == [
                "direnv", "AWS", "kubectl", "systemd", "cron", "Compose", "ssh-agent", "fzf",
            ])
    }

    @Test func direnv() throws {
        // Its quoting changes the rest of the value.
        let output = try bench.watch(recipe("direnv") + "direnv exec . printenv DB_PASSWORD", for: ["ecret-"])
        #expect(output == password + "\n")
        let locked = try sandbox.shell("VAULTCTL_PASSCODE= direnv exec . echo started")
        #expect(locked.status != 0 && locked.stdout.isEmpty && locked.stderr.contains("the vault is locked"))
    }

    @Test func aws() throws {
        let store = try TestStore(.s3)
        let (server, bucket) = try (#require(store.server), #require(store.bucket))
        try sandbox.run(["put", "aws/deploy/key", "--field", "id=\(S3Server.keyID)"], input: server.secret).succeeded()
        try bench.link("aws/bin/aws")
        sandbox.environment.merge([
            "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": server.endpoint,
            "AWS_CA_BUNDLE": server.certificate.file, "AWS_DEFAULT_REGION": "us-east-1",
        ]) { $1 }
        #expect(try bench.watch(recipe("AWS"), for: [server.secret]).contains(bucket))
    }

    @Test func kubectl() throws {
        let (token, certificate) = ("token-0123456789", try LoopbackCertificate(in: sandbox))
        try sandbox.put("kube/token", token.bytes)
        try bench.link("kubectl/bin/kubectl")
        let stub = Project.path("Tests/Tools/kube_server.py")
        let server = try sandbox.start(
            shell: "TOKEN=\(token) exec python3 '\(stub)' \(certificate.file) \(certificate.keyFile)",
            holdingInput: true)
        try server.expect("\n")
        try sandbox.write(
            ".kube/config",
            """
            clusters: [{name: c, cluster: {server: "\(server.stdout.dropLast())", certificate-authority: \(certificate.file)}}]
            contexts: [{name: c, context: {cluster: c}}]
            current-context: c
            """)
        try sandbox.run(["unlock"]).succeeded()
        defer { _ = try? sandbox.run(["lock", "--all"]) }
        let output = try bench.watch(recipe("kubectl"), for: [token, password])
        #expect(output.hasSuffix("{\"gitVersion\": \"stub\"}\nsecret/db created\n"))
        try server.expect("ecret-`1234`")
    }

    /// No service manager runs here, so the script does what the units' lines tell one to do.
    @Test func systemd() throws {
        try bench.leaveUnattended()
        try sandbox.write("bin/shop", "#!/bin/sh\nexec systemd-creds cat db-password\n", mode: 0o755)
        let manager = #"""
            cd .config/systemd/user
            systemd-analyze --user --man=no verify ./shop.service ./shop-secrets.service 2>&1
            setting() { sed -n "s|%t|$XDG_RUNTIME_DIR|g; s|%h|$HOME|g; s/^$1=//p" "$2"; }
            first=$(setting Requires shop.service); test "$first" = "$(setting After shop.service)"
            mkdir "$XDG_RUNTIME_DIR/$(setting RuntimeDirectory "$first")"
            $(setting ExecStart "$first")
            export CREDENTIALS_DIRECTORY=$XDG_RUNTIME_DIR/credentials
            IFS=: read -r id path < <(setting LoadCredential shop.service)
            install -D -m 400 "$path" "$CREDENTIALS_DIRECTORY/$id"
            $(setting ExecStart shop.service)
            """#
        #expect(try bench.watch(recipe("systemd") + manager) == password)
    }

    /// Debian's cron, in namespaces where it finds no other job and root's home is the sandbox. It ends with them.
    @Test func cron() throws {
        try bench.leaveUnattended()
        try sandbox.write("table", bench.guide.text(of: "crontab", in: "cron"))
        try sandbox.write(
            "bin/dump-shop", "#!/bin/sh\necho \"using $PGPASSWORD\"; printenv PGPASSWORD >&3\n", mode: 0o755)
        try sandbox.write(
            "inside",
            #"""
            for place in /run /var/spool /etc/cron.d; do test ! -d $place || mount -t tmpfs none $place; done
            test ! -e /etc/crontab || mount --bind /dev/null /etc/crontab
            echo "root:x:0:0::$HOME:/bin/sh" >passwd; mount --bind passwd /etc/passwd
            mkdir -p /var/spool/cron/crontabs; mkfifo .run/output
            cron='\#(RecipeBench.installed("cron/usr"))'
            "$cron/bin/crontab" table
            # The job runs at once, finds the vaultctl under test, and sends its output here.
            sed -E "s|^PATH=|&$HOME/.bin:|; s|^([0-9*]+ ){5}(.*)|@reboot \2 >.run/output 2>\&1 3>\&1|" table | "$cron/bin/crontab" -
            env -i "$cron/sbin/cron"
            cat .run/output
            """#)
        let output = try bench.watch("unshare --mount --pid --fork --mount-proc --kill-child bash -eu inside")
        #expect(Set(output.split(separator: "\n").map(String.init)) == ["using ***", password])
    }

    /// There is no Docker daemon here, so `up` only has Compose resolve the project.
    @Test func compose() throws {
        try bench.link("compose/bin/docker-compose")
        sandbox.environment["DOCKER_HOST"] = "unix://" + sandbox.path("no-daemon")
        let docker = #"docker() { test "$*" = 'compose up --detach'; docker-compose config --format json >project; }"#
        try bench.watch(docker + "\n" + recipe("Compose"))
        try sandbox.check(
            """
            $ jq -r '.services.db | .secrets[0].target, .environment[]' project
            /run/secrets/db-password
            /run/secrets/db-password
            $ file=$(jq -r '.secrets[].file' project); stat -c %a "$file" "${file%/*}"; cat "$file"
            444
            700
            \(password)
            """)
    }

    @Test func sshAgent() throws {
        try sandbox.shell("ssh-keygen -t ed25519 -N '' -f id && vaultctl put ssh/id_ed25519 --file id").succeeded()
        let line = try String(sandbox.read("id").text.split(separator: "\n")[3])
        sandbox.environment["SSH_AUTH_SOCK"] = sandbox.path("agent")
        let agent = try sandbox.start(["-D", "-a", sandbox.path("agent")], program: "ssh-agent")
        try agent.expect("Agent pid")
        let output = try bench.watch("exec 2>&1; rm id\n" + recipe("ssh-agent") + "ssh-add -T id.pub", for: [line])
        #expect(output.contains("Lifetime set to "))
    }

    @Test func fzf() throws {
        try sandbox.put("-odd $name", "chosen\n".bytes)
        #expect(try bench.watch(recipe("fzf") + "pick dev pass") == password)
        let none = try sandbox.shell(recipe("fzf") + "pick zzz")
        #expect(none.status == 1 && none.stdout.isEmpty)

        let session = try sandbox.terminal(shell: recipe("fzf") + "pick")
        try session.expect("2/2")
        session.enter("")
        #expect(try session.wait().succeeded().screen.hasSuffix("chosen\n"))
    }
}
