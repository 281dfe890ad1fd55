import TestSupport
import Testing

/// The built program, over each kind of store.
@Suite(.enabled(if: S3Server.isInstalled, "run Scripts/test-servers.sh")) struct EveryStoreTests {
    @Test(arguments: TestStore.Kind.allCases) func anAccountIsSharedAndADeviceWiped(kind: TestStore.Kind) throws {
        let store = try TestStore(kind)
        let fleet = try Sandbox.fleet("a", "b", "c", on: store)
        try fleet.check(
            """
            $ echo marked-value | a -q put marked-name --field marked-key=marked-text
            $ yes marked-large | head -c 17000000 >large; a -q put large --file large
            $ a -q remote add $REMOTE --name marked-laptop; a sync
            2> vaultctl: started a new shared account; `vaultctl device invite` lets others in
            2> vaultctl: sent 2 changes, received 0
            $ a -q device invite -o code; b device join --invite-file code --name desktop
            2> vaultctl: joined as 'desktop'
            2> vaultctl: sent 0 changes, received 2
            $ b get marked-name; b get marked-name --field marked-key; echo; b get large | cmp - large
            marked-value
            marked-text
            $ c device join --invite-file code 2>/dev/null
            exit 9
            $ b -q rm large; b -q mv marked-name moved; b -q sync; a sync; a list
            2> vaultctl: device ... ('desktop') has joined
            2> vaultctl: sent 0 changes, received 3
            moved
            $ echo 1 | a -q put k; echo 2 | faketime -f -1h b -q put k; a -q sync; faketime -f -1h b -q sync
            2> vaultctl: error: 'k' was changed on several devices: versions 1 and 2 differ
            2> vaultctl: hint: ...`vaultctl resolve NAME --version N`
            exit 8
            $ for m in a b; do $m -q sync; echo $?; $m get k; echo $?; $m get k --version 1; $m get k --version 2; done 2>/dev/null
            8
            8
            1
            2
            8
            8
            2
            1
            $ a -q resolve k --version 2 && a -q sync && b -q sync && b get k
            2
            $ echo x | a -q put x; a -q sync; strace -o /dev/null -e inject=pwrite64:error=EIO b -q sync 2>/dev/null
            exit 1
            $ b -q rotate && b -q sync && a -q sync && a get x && b get x
            x
            x
            $ b -q device invite | c -q device join --invite-file - --name stolen && a -q device revoke stolen --wipe
            k
            large (removed)
            marked-name (removed)
            moved
            x
            $ echo later | b -q put k; b -q sync; c sync
            2> vaultctl: error: account 'default' was wiped on the order of device ... ('marked-laptop')
            2> vaultctl: hint: nothing of it can be opened on this device any more
            exit 9
            $ ls c/vault/accounts; a -q sync; a get k; a --json device list | jq -r '.devices[] | .name + " " + .state'
            later
            marked-laptop active
            desktop active
            stolen wiped
            $ cp -a b twin; for n in 1 2; do echo $n | b -q put k; b -q sync; rm -r b; cp -a twin b; done
            2> vaultctl: error: a copy of this vault has synced as this device, or this is an older copy
            2> vaultctl: hint: ...
            $ test "$(du -sm $OBJECTS | cut -f 1)" -ge 16 && ! grep -r marked $OBJECTS && ! find $OBJECTS | grep marked
            """)
        extendLifetime(store)
    }

    @Test func aBucketsCredentialsCanBeKeptForOneMachine() throws {
        let store = try TestStore(.s3)
        try Sandbox.fleet("a", on: store).check(
            """
            $ AWS_SECRET_ACCESS_KEY=wrong a remote add $REMOTE 2>/dev/null; echo $?; a remote show 2>/dev/null; echo $?
            9
            3
            $ a -q remote add $REMOTE --keep-credentials; ! grep -r "$AWS_SECRET_ACCESS_KEY" a
            $ unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
            $ a -q sync; rm -r a/state; a sync
            2> vaultctl: error: there are no credentials for the bucket
            2> vaultctl: hint: ...
            exit 9
            """)
        extendLifetime(store)
    }

    @Test func theGuideDoesWhatItSays() throws {
        let relay = try TestStore(.relayOverDirectory)
        let fleet = try Sandbox.fleet("laptop", "desktop", "ci", "spare")
        try fleet.write("token", relay.sandbox.read("token"))
        fleet.environment["OLD_PIN"] = "sha256//" + String(repeating: "A", count: 43) + "="
        fleet.environment["NEW_PIN"] = relay.pin
        let session = try Guide("docs/syncing.md").text(of: "console")
            .replacing("https://relay.example", with: relay.arguments.joined(separator: " "))
            .replacing("/mnt/share", with: "share")
        let lines = session.split(separator: "\n").map { line in
            guard let prompt = line.firstRange(of: "$ "), !line[..<prompt.lowerBound].contains(" ") else {
                return line.replacing("exit ", with: "status ")
            }
            let command = line[prompt.upperBound...].replacing("vaultctl", with: line[..<prompt.lowerBound])
            return "$ set -e; { \(command.replacing("exit ", with: "status ")); } 2>>log"
        }
        #expect(try fleet.check(lines.joined(separator: "\n")).count > 25)
        let wrongPin = try fleet.shell("desktop -a own remote add \(relay.url) --pin $OLD_PIN && desktop -a own sync")
        #expect(wrongPin.status == 7 && wrongPin.stderr.contains("matches no pin"))
    }
}
