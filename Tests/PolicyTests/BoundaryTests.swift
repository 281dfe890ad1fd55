import TestSupport
import Testing
import VaultBackup
import VaultBasics
import VaultCore
import VaultItems
import VaultModel

@Suite struct BoundaryTests {
    private static func backup(of laptop: Laptop) throws -> Bytes {
        let sink = MemorySink()
        var options = ExportOptions()
        options.account = try label("field")
        try laptop.vault(withKey: true).export(to: sink, options: options)
        return sink.bytes
    }

    private static func restore(_ backup: Bytes, as name: String, on laptop: Laptop) throws {
        let reader = try BackupReader(MemorySource(backup), credentials: [laptop.key])
        var restore = try Restore(reader, account: label("field"), as: label(name))
        try restore.add(to: laptop.vault(withKey: true))
    }

    @Test(arguments: ["read", "write", "export"]) func everyCallNeedsItsOwnCapability(granted: String) throws {
        let laptop = try Laptop(nil)
        let backup = try Self.backup(of: laptop)
        let (vault, k) = (try laptop.vault(withKey: true), try item("k"))
        let account = try vault.account(label("field"))
        let (version, all) = (try account.items.get(k).version, try Prefix("k"))
        try account.policy.set(policy(#""\#(granted)": {}"#))
        var fielded = PutOptions()
        try fielded.fields.set("f", to: "x")
        let calls: [(String, () throws -> Void)] = [
            ("read", { _ = try account.items.get(k) }),
            ("read", { _ = try account.items.history(of: k) }),
            ("read", { try account.items.forEachName(all) { _ in } }),
            ("read", { try account.items.forEachItem(all) { _ in } }),
            ("read", { _ = try account.read(for: .read) { try $0.get(k) } }),
            (
                "read",
                { _ = try Comparison.run(BackupReader(MemorySource(backup), credentials: [laptop.key]), with: vault) }
            ),
            ("export", { _ = try Self.backup(of: laptop) }),
            ("write", { try account.items.check(.version(1), for: k) }),
            (
                "write",
                { try account.items.put(k, from: MemorySource(Bytes(zeros: Value.inlineLimit + 1)), options: fielded) }
            ),
            ("write", { try account.items.revert(k) }),
            ("write", { try account.items.destroy(version: 1, of: k) }),
            ("write", { try account.items.setKeep(3) }),
            ("read", { _ = try account.items.find(Search(["k"])) }),
            ("read", { try account.items.open([(k, nil)]) { _ in } }),
            ("write", { try account.items.purge(unchanged: [version]) }),
            ("write", { try account.items.move(k, to: item("k/moved")) }),
            ("write", { try account.items.remove(covering: [all]) }),
            ("read", { try account.trash.forEach(all) { _ in } }),
            ("write", { try account.trash.restore(covering: [all]) }),
            ("write", { try account.trash.setPeriod(Period("1d")) }),
            ("write", { try account.items.remove(covering: [all]) }),
            ("write", { try account.trash.empty() }),
        ]
        for (index, (needed, call)) in calls.enumerated() {
            #expect(try verdict(call) == (needed == granted ? "allowed" : "unknown-capability"), "call \(index)")
        }
        #expect(try laptop.denials() == calls.filter { $0.0 != granted }.map { "\($0.0) (unknown-capability)" })
        let verification = try Verifier(vault).run()
        #expect((verification.tally.versions, verification.orphans) == (granted == "write" ? 0 : 1, 0))
    }

    @Test func upkeepIsNeverDenied() throws {
        let laptop = try Laptop(nil, class: .unlessOpen)
        var brief = PutOptions()
        brief.lifetime = Period(seconds: 5)
        let account = try laptop.account(withKey: true)
        try account.items.put(item("brief"), from: MemorySource([1]), options: brief)
        try account.items.put(item("large"), from: MemorySource(Bytes(zeros: Value.inlineLimit + 1)))
        try #require(try InboxWriter(label("field"), in: laptop.vault())).put(item("queued"), from: MemorySource([1]))
        try laptop.confirm(Laptop.signIn(.disabled), in: account)
        laptop.wait(10)

        let vault = try laptop.vault(withKey: true)
        try Rotation(vault).run()
        try Rotation(vault, scope: .master).run()
        let verification = try Verifier(vault).run()
        #expect(verification.damage == [] && verification.tally.items == 3)
        let activities = try account.log.entries().entries.map(\.activity)
        #expect(activities.contains { $0.action == .expire } && activities.contains { $0.names == ["queued"] })
        #expect(try laptop.denials() == [])
        #expect(try Wipe(laptop.disk.root, environment: laptop.environment).all().left.isEmpty)
    }

    @Test func restoringIntoAnAccountNeedsWriteAndKeepsItsPolicy() throws {
        let laptop = try Laptop(nil)
        let backup = try Self.backup(of: laptop)
        try laptop.add("empty", fieldRules, class: .complete)
        try laptop.account("empty", withKey: true).items.remove([item("k")])
        laptop.wait(3 * day)
        #expect(try verdict { try Self.restore(backup, as: "empty", on: laptop) } == "online-required")
        laptop.server = Laptop.signIn()
        try Self.restore(backup, as: "empty", on: laptop)
        laptop.server = nil
        #expect(try laptop.read("empty") == "allowed")
        #expect(try laptop.account("empty").signIn.secrets() == "canary-token".bytes)
        #expect(try VaultStatus(laptop.vault()).hasPolicyOrSignIn(laptop.account("empty").record))
        laptop.wait(7 * day)
        #expect(try laptop.read("empty") == "online-required")

        try Self.restore(backup, as: "fresh", on: laptop)
        #expect(try laptop.account("fresh").signIn.get() == nil && laptop.account("fresh").signIn.secrets() == nil)
    }

    @Test func aDamagedPolicyIsNeverTakenForNone() throws {
        let laptop = try Laptop(#""write": {}"#)
        let whole = laptop.disk
        let path = "accounts/\(try laptop.account().record.id)/1.db"
        var rescues = 0
        for offset in stride(from: 100, to: try whole.contents(of: path).count, by: 4096) {
            var bytes = try whole.contents(of: path)
            bytes[offset] ^= 1
            laptop.disk = whole.copy()
            try laptop.disk.replace(path, with: bytes)
            #expect(throws: VaultError.self) { try laptop.account().items.get(item("k")) }
            var options = ExportOptions()
            options.skipsDamage = true
            if (try? laptop.vault(withKey: true).export(to: MemorySink(), options: options))?.tally.items == 1 {
                rescues += 1
            }
        }
        #expect(rescues == 1, "only the loss of the page that holds the policy lets an export through")
    }
}

@Suite struct InboxTests {
    private func drop(on laptop: Laptop, _ name: String = "queued") throws -> String {
        try verdict {
            let box = try InboxWriter(label("field"), in: laptop.vault())
            try #require(box).put(item(name), from: MemorySource([1]))
        }
    }

    @Test func aLockedPutIsHeldToTheRuleForWriting() throws {
        let laptop = try Laptop(class: .unlessOpen)
        #expect(try drop(on: laptop, "early") == "step-up-required")
        try laptop.account(withKey: true).policy.stepUp()
        laptop.wait(11 * hour)
        #expect(try drop(on: laptop) == "allowed")
        laptop.restart()
        laptop.skew = -10 * hour
        #expect(try drop(on: laptop, "back") == "online-required")
        laptop.skew = 0
        laptop.wait(2 * day)
        #expect(try drop(on: laptop, "late") == "online-required")
        #expect(laptop.refreshes == 0)

        for _ in 0..<2 {
            #expect(
                try laptop.denials() == [
                    "write (step-up-required)", "write (online-required)", "write (online-required)",
                ])
        }
        var names: [String] = []
        try laptop.account(withKey: true).items.forEachName(Prefix("")) { names.append($0.description) }
        #expect(names == ["k", "queued"])
        try laptop.account(withKey: true).policy.set(nil)
        #expect(try drop(on: laptop) == "allowed")
        try laptop.confirm(Laptop.signIn(.disabled), in: laptop.account(withKey: true))
        #expect(try drop(on: laptop) == "disabled")
    }

    @Test func aPolicyThatComesDuringALockedPutStopsIt() throws {
        let laptop = try Laptop(nil, class: .unlessOpen)
        let box = try #require(try InboxWriter(label("field"), in: laptop.vault()))
        try laptop.account(withKey: true).policy.set(policy(""))
        #expect(try verdict { try box.put(item("a"), from: MemorySource([1])) } == "unknown-capability")
    }

    @Test func theRuleFollowsAChangeOfClassAndARotation() throws {
        let laptop = try Laptop()
        try laptop.vault(withKey: true).setProtection(of: label("field"), to: .unlessOpen)
        try laptop.vault(withKey: true).rotate()
        #expect(try drop(on: laptop) == "step-up-required")
    }

    @Test func aDamagedCopyStopsLockedPutsUntilItIsMended() throws {
        let laptop = try Laptop(#""write": {}"#, class: .unlessOpen)
        let path = try #require(laptop.disk.files.first { $0.hasSuffix(Layout.policy) })
        try laptop.disk.replace(path, with: laptop.disk.contents(of: path).dropLast())
        #expect(failure { try drop(on: laptop) }?.kind == .damaged)
        _ = try laptop.account(withKey: true).log.entries()
        #expect(try drop(on: laptop) == "allowed")
    }

    @Test(arguments: [true, false]) func noPowerCutLeavesTheInboxOpenUnderAPolicy(isSetting: Bool) throws {
        let laptop = try Laptop(isSetting ? nil : "", class: .unlessOpen)
        let account = try laptop.account(withKey: true)
        let (disk, first) = (laptop.disk, laptop.disk.operations.count)
        var cuts: [SimulatedDisk] = []
        for index in first..<first + 400 {
            disk.before(index) { [unowned disk] in
                if disk.operations[index - 1].kind.isSync { cuts += [disk.after(.dropAll), disk.after(.keepAll)] }
            }
        }
        try account.policy.set(isSetting ? policy("") : nil)
        var outcomes: Set<Bool> = []
        for cut in cuts {
            laptop.disk = cut
            laptop.restart()
            let before = try drop(on: laptop)
            let reopened = try laptop.account(withKey: true)
            let hasPolicy = try reopened.policy.get() != nil
            outcomes.insert(hasPolicy)
            #expect(before != "allowed" || !hasPolicy)
            #expect(try !reopened.log.entries().isDamaged)
            #expect(try (drop(on: laptop) == "allowed") != hasPolicy)
        }
        #expect(outcomes == [true, false])
    }
}
