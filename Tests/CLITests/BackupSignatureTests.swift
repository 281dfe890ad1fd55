import TestSupport
import Testing

@Suite struct BackupSignatureTests {
    private let sandbox: Sandbox

    init() throws {
        sandbox = try Sandbox.withVault()
        try sandbox.shell(
            """
            set -e; echo one | vaultctl put mail; seq 100000 | vaultctl put large; age-keygen -o id; age-keygen -y id >to
            vaultctl export -o good.age --recipient to --json | jq -r .signer >signer; age -d -i id good.age >good.tar
            printf '#!/bin/sh\\nage -R to | vaultctl -q verify --backup - --identity id "$@"\\n' >.bin/check; chmod +x .bin/check
            """
        ).succeeded()
    }

    @Test func theKeyOutlivesRotationsAndNeedsNoWrite() throws {
        try sandbox.check(
            """
            $ cp vault/keystore before; vaultctl -q export -o 1.age; cmp before vault/keystore
            $ for c in rotate 'remote add store' 'rotate --scope master'; do vaultctl -q $c; vaultctl --json export -o 2.age --force 2>/dev/null | jq -r .signer; done | uniq | cmp - signer
            $ vaultctl verify --backup good.age --identity id --signer $(cat signer) --max-age 1h
            2> vaultctl: the backup is whole: ...
            2> vaultctl: it is from vault ... at 20...
            $ for d in +2h -2h; do faketime -f $d vaultctl -q verify --backup good.age --identity id --max-age 1h 2>/dev/null; echo $?; done
            8
            8
            """)
    }

    @Test func whatIsForgedAddedOrStrippedFails() throws {
        try sandbox.check(
            """
            $ check --signer $(cat signer) <good.tar; mkdir x; tar -xf good.tar -C x; cat x/accounts/default/values/mail; tar -tf good.tar | tail -1
            one
            signature.json
            $ vaultctl -q --vault other init; echo evil | vaultctl -q --vault other put mail; vaultctl -q --vault other export -o - --recipient to | age -d -i id >forged.tar
            $ cp good.tar added.tar; tar -rf added.tar to; cp good.tar folder.tar; tar -rf folder.tar --no-recursion x
            $ { head -c -2560 good.tar; head -c 1024 /dev/zero; } >stripped.tar; sed 's/"format":2/"format":1/' stripped.tar >old.tar; sed 's/^one$/two/;s/\\x00one$/\\x00two/' good.tar >edited.tar
            $ for t in forged added folder stripped old edited; do check --signer $(cat signer) <$t.tar 2>&1 | head -1; echo ${PIPESTATUS[0]}; done
            vaultctl: error: the backup was signed by another key, ...
            6
            vaultctl: error: the backup goes on after its signature
            6
            vaultctl: error: the backup goes on after its signature
            6
            vaultctl: error: the backup has lost its signature
            6
            vaultctl: error: the backup is unsigned
            6
            vaultctl: error: the backup was changed after it was signed
            6
            $ for t in old edited; do check --json <$t.tar | jq -c '[.signed, .signer]'; done; age -R to forged.tar | vaultctl --vault new restore - --identity id --signer $(cat signer) 2>/dev/null; ls -d new 2>/dev/null
            [false,null]
            [true,null]
            exit 2
            """)
    }

    @Test func anSSHKeyStillServesAsAPassphraseAndNeverPromptsUnderNoInput() throws {
        try sandbox.check(
            """
            $ ssh-keygen -q -t ed25519 -N secret -f ssh; vaultctl -q export -o p.age --passphrase-file ssh; vaultctl -q verify --backup p.age --identity ssh
            $ vaultctl -q export -o ssh.age --recipient ssh.pub
            """)
        let arguments = ["verify", "--backup", "ssh.age", "--identity", "ssh"]
        #expect(try sandbox.terminal(arguments + ["--no-input"]).wait().status == 5)
        let terminal = try sandbox.terminal(arguments)
        try terminal.answer("passphrase", with: "secret")
        try terminal.wait().succeeded()
    }

    @Test func ageHandlesTheKeysThatVaultctlCannot() throws {
        try sandbox.check(
            """
            $ ssh-keygen -q -t ed25519 -N '' -f ssh; vaultctl -q export -o ssh.age --recipient ssh.pub --recipient to --armor
            $ vaultctl -q --vault 1 restore ssh.age --identity ssh --signer $(cat signer); vaultctl --vault 1 get mail; vaultctl -q verify --backup ssh.age --identity id
            one
            $ PATH=\(Project.path(".build/servers/age/bin")):$PATH; age-keygen -pq -o pq 2>/dev/null; age-keygen -y pq >pq.pub; vaultctl -q export -o pq.age --recipient pq.pub; vaultctl -q --vault 2 restore pq.age --identity <(cat pq); vaultctl --vault 2 get large | cmp - <(seq 100000)
            $ for a in 'good.age --identity ssh' "<(head -c 9000 ssh.age) --identity ssh"; do eval vaultctl verify --backup $a 2>/dev/null; echo $?; done
            5
            6
            $ vaultctl export -o old.age --recipient pq.pub 2>/dev/null; echo $?; PATH=$PWD/.bin vaultctl export -o none.age --recipient ssh.pub; ls old.age none.age 2>/dev/null
            11
            2> vaultctl: error: SSH, plugin and post-quantum keys need the program `age`, which is not on the PATH
            2> vaultctl: hint: ...
            exit 2
            """)
    }
}
