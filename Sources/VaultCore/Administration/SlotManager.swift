import VaultBasics
import VaultCrypto
import VaultItems
import VaultKeystore
import VaultModel

/// Adds, replaces and removes the ways into a vault. Every change takes a credential.
package struct SlotManager {
    private let vault: OpenVault

    package init(_ vault: OpenVault) { self.vault = vault }

    /// Adds a way into the vault.
    package func add(_ label: Label, credential: Credential, cost: Argon2Cost = .standard) throws {
        try vault.keystore().slots.checkRoom(for: label)
        try vault.authenticate()
        try add(prepare(label, credential: credential, cost: cost))
    }

    /// Adds a slot that the caller has prepared, as one for a security key is.
    package func add(_ slot: NewSlot) throws {
        try vault.authenticate()
        try Administration(vault).edit { try $0.add(slot) }
        AccountLog.recordCommand(in: vault)
    }

    /// Removes a slot, and replaces every key that its holder could have kept.
    ///
    /// - Returns: The accounts that were too damaged to get new keys. The slot is gone all the same.
    @discardableResult package func remove(_ label: Label) throws -> [Damage] {
        try vault.keystore().slots.checkRemoval(of: label)
        return try Rotation(vault, scope: .keys).revoke(.remove(label))
    }

    /// Gives `old` a new credential, and replaces every key that the holder of the old one could have kept.
    ///
    /// A slot that was bound to a TPM is bound to this machine's, unless `isBound` says otherwise. If the TPM fails
    /// that, `wayOut` is added to the advice. It returns what `remove` does.
    @discardableResult package func replace(
        _ old: Slot, credential: Credential, cost: Argon2Cost, isBound: Bool? = nil, wayOut: String? = nil
    ) throws -> [Damage] {
        try vault.authenticate()
        let slot = try prepare(
            old.label, credential: credential, cost: cost, isBound: isBound ?? old.method.isBound, wayOut: wayOut)
        let unchanged = try Rotation(vault, scope: .keys).revoke(.replace(old, with: slot))
        vault.keyring.attempts.clear()
        return unchanged
    }

    /// The slot whose passcode to change: the one called `label`, else the one used, else the only one.
    package func passcodeSlot(_ label: Label?) throws -> Slot {
        let slots = try vault.keystore().slots
        let named = try label.map { slots[try slots.index(of: $0)] }
        if let named, !named.method.isPasscode {
            throw VaultError(
                .usage, "slot \(named.label.quoted) holds a \(named.method.name), not a passcode",
                remedy: .advice(.replaceKeySlot))
        }
        let used = try vault.authenticate()
        if let slot = named ?? (used.method.isPasscode ? used : nil) { return slot }
        let candidates = slots.filter(\.method.isPasscode)
        guard candidates.count == 1 else {
            throw candidates.isEmpty
                ? VaultError(.usage, "the vault has no passcode slot", remedy: .advice(.addPasscodeSlot))
                : VaultError(.usage, "the vault has several passcode slots", remedy: .advice(.chooseSlot))
        }
        return candidates[0]
    }

    /// Throws what would keep the slot called `label` from being bound to the TPM, so that nobody is asked in vain.
    package func checkBinding(of label: Label, wayOut: String? = nil) throws {
        try vault.keystore().slots.checkBinding(adding: label)
        try Self.offering(wayOut) { try vault.environment.hardware.check(storageKey: nil) }
    }

    private func prepare(
        _ label: Label, credential: Credential, cost: Argon2Cost, isBound: Bool = false, wayOut: String? = nil
    ) throws -> NewSlot {
        // A credential in two slots would go on working after either was removed.
        if let twin = try vault.keyring.slot(of: vault.keystore(), otherThan: label, openedBy: credential) {
            throw VaultError(
                .conflict, "that credential opens slot \(twin.label.quoted) already", remedy: "give each slot its own")
        }
        let environment = vault.environment
        return try Self.offering(wayOut) {
            try NewSlot(
                label, credential: credential, cost: cost, boundTo: isBound ? environment.hardware : nil,
                created: environment.now())
        }
    }

    private static func offering<Value>(_ wayOut: String?, _ body: () throws -> Value) throws -> Value {
        do { return try body() } catch let error as VaultError where error.isTPMFailure {
            throw wayOut.map { error.advising("\(error.remedy); or \($0)") } ?? error
        }
    }
}
