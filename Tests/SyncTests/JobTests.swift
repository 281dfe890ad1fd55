import TestSupport
import Testing

/// The built program as a CI job has it.
@Suite(.enabled(if: S3Server.isInstalled, "run Scripts/test-servers.sh")) struct JobTests {
    @Test(arguments: [TestStore.Kind.directory, .s3, .relayOverDirectory]) func jobsRunAtOnceWithNoHome(
        kind: TestStore.Kind
    ) throws {
        let store = try TestStore(kind)
        try Sandbox.fleet("a", on: store).check(
            """
            $ echo -n t | a -q put app/token --field user=jo; seq 30000 | a -q put app/large; echo -n x | a -q put other
            $ a -q remote add $REMOTE; a grant add deploy --prefix app -o grant; wc -l <grant; stat -c %a grant
            2> vaultctl: grant deploy reads 2 items
            1
            600
            $ mkdir -m 500 empty; printf '#!/bin/sh\\nHOME=$SANDBOX/empty VAULTCTL_DIR=$SANDBOX/empty/v VAULTCTL_GRANT=$(cat grant) exec vaultctl "$@"\\n' >job; chmod +x job
            $ for n in $(seq 12); do ./job run --max-age 1h -e T=app/token -- sh -c 'echo $T${VAULTCTL_GRANT-}' & done | sort | uniq -c | xargs; ls -A empty
            12 t
            $ ./job list; ./job get app/large | cmp - <(seq 30000); echo '{{ vault:app/token#user }}' | ./job inject
            app/large
            app/token
            jo
            $ for c in 'get other' 'put app/token' sync init 'get app/token --version 1' 'get app/token -a x'; do ./job $c </dev/null 2>/dev/null; echo $?; done | xargs
            3 9 9 9 3 2
            $ a grant list | tr -s ' ' | cut -d ' ' -f 1-2; a -q grant remove deploy; ./job get app/token 2>/dev/null
            deploy app
            app/large
            app/token
            exit 9
            """)
        extendLifetime(store)
    }

    @Test func aGrantIsNeverShownInAnError() throws {
        try Sandbox.fleet("a").check(
            """
            $ a -q remote add store; a -q grant add g --prefix p -o grant
            $ VAULTCTL_GRANT= vaultctl list
            2> vaultctl: error: VAULTCTL_GRANT or VAULTCTL_GRANT_FILE is empty
            2> vaultctl: hint: check that the job gets the secret
            exit 2
            $ VAULTCTL_GRANT_FILE=$(cat grant) vaultctl list; VAULTCTL_GRANT=$(cut -c 1-120 grant) vaultctl list
            2> vaultctl: error: a grant was given where the path of its file belongs
            2> vaultctl: hint: put it in VAULTCTL_GRANT
            2> vaultctl: error: VAULTCTL_GRANT: the grant is cut short or mistyped
            2> vaultctl: hint: ...
            exit 2
            $ for c in '--prefix= -o x' '--prefix p' '--prefix p -o y'; do a grant add g $c 2>/dev/null; echo $?; done | xargs; ls x y 2>/dev/null
            2 2 8
            exit 2
            """)
    }

    /// The commands of each step in the guide's recipes.
    private static func steps(of guide: Guide) -> [String] {
        guide.blocks.filter { $0.language == "yaml" }.flatMap { block in
            block.text.split(separator: "|\n").dropFirst().map { rest in
                let (lines, indent) = (rest.split(separator: "\n"), rest.prefix { $0 == " " })
                return lines.prefix { $0.hasPrefix(indent) }.joined(separator: "\n")
            }
        }
    }

    @Test func theRecipesRun() throws {
        let (store, guide) = try (TestStore(.s3), Guide("docs/ci.md"))
        let fleet = try Sandbox.fleet("a", on: store)
        fleet.environment["PATH"] = "\(fleet.environment["PATH"] ?? ""):\(Project.path(".build/servers/aws/bin"))"
        let setUp = """
            set -e; mv a/vault vault; cp a.key key; export VAULTCTL_DIR=vault VAULTCTL_PASSCODE_FILE=key
            echo -n s3cret | vaultctl put shop/production/token; vaultctl remote add $REMOTE; age-keygen -o offsite.key
            vaultctl backup add nightly --to $REMOTE --recipient "$(age-keygen -y offsite.key)"; vaultctl backup run
            vaultctl backup list --json | jq -r .signer >signer
            printf '#!/bin/sh\\ntest "$TOKEN" = s3cret && echo "deployed $TOKEN"\\n' >deploy.sh; chmod +x deploy.sh

            """
        #expect(try fleet.shell(setUp + guide.text(in: "Make a grant")).succeeded().stdout == "shop/production/token\n")
        let bucket = """
            unset VAULTCTL_DIR VAULTCTL_PASSCODE_FILE VAULTCTL_PASSCODE; set -e -- $REMOTE
            export BACKUPS=$1 SIGNER=$(cat signer) AWS_DEFAULT_REGION=us-east-1
            while [ $# -gt 1 ]; do case $1 in --endpoint) export AWS_ENDPOINT_URL=$2;; --ca-file) export AWS_CA_BUNDLE=$2;; esac; shift; done

            """
        let secrets = [
            "VAULTCTL_GRANT=$(cat deploy.grant)", "BACKUP_KEY=$(cat offsite.key)", "VAULTCTL_GRANT_FILE=deploy.grant",
            "VAULTCTL_GRANT_FILE=deploy.grant BACKUP_KEY_FILE=offsite.key",
        ]
        let steps = Self.steps(of: guide)
        try #require(steps.count == secrets.count)
        let outputs = try zip(secrets, steps).map { try fleet.shell("\(bucket)export \($0)\n\($1)").succeeded().stdout }
        #expect(outputs == ["deployed ***\n", "", "deployed ***\n", ""])
        #expect(try fleet.shell("\(bucket)export \(secrets[1]) SIGNER=$(printf %064d 1)\n\(steps[1])").status == 6)
        let removal = try "export VAULTCTL_DIR=vault VAULTCTL_PASSCODE_FILE=key\n" + guide.text(in: "When one leaks")
        #expect(try fleet.shell(removal).succeeded().stdout == "shop/production/token\n")
        extendLifetime(store)
    }

    @Test func aPlanKeepsItsBackupsInABucket() throws {
        let store = try TestStore(.s3)
        try Sandbox.fleet("a", on: store).check(
            """
            $ head -c 9000000 /dev/urandom | a -q put large; a -q backup add n --to $REMOTE --recipient "$(age-keygen -y a.key)" --keep-last 2
            $ for n in 1 2 3; do a -q backup run; done; a backup list n | cut -d - -f 3
            000002
            000003
            $ AWS_SECRET_ACCESS_KEY=wrong a backup run 2>/dev/null
            exit 9
            """)
        extendLifetime(store)
    }
}
