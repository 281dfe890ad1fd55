import VaultBasics
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultSystem

/// The person who holds the security keys.
package protocol KeyHolder: Sendable {
    /// The PIN of the key in the slot called `label`. What it returns is tried on one key, and never again if wrong.
    func pin(for label: Label) throws -> Secret
    /// Called just before a key starts to wait for a touch.
    func requestTouch(for purpose: TouchPurpose)
}

package enum TouchPurpose: Sendable {
    case open(Label)
    // The steps of adding a slot.
    case makeCredential, fetchSecret, checkPIN
}

/// Opens and adds slots with the FIDO2 keys that are plugged in, by their extension `hmac-secret`.
package struct FIDO2Keys: SecurityKeys {
    /// The lengths in bytes that CTAP allows. Sending another would use up one of the key's few tries.
    package static let pinSizes = 4...63

    private let holder: any KeyHolder
    private let paths: [String]?

    /// Uses the devices at `paths`. By default that is the one that `VAULTCTL_FIDO2_DEVICE` names, or else all.
    package init(holder: any KeyHolder, paths: [String]? = nil) {
        (self.holder, self.paths) = (holder, paths ?? Process.variable("VAULTCTL_FIDO2_DEVICE").map { [$0] })
    }

    package func material(for method: SecurityKeyMethod, of label: Label) throws -> SlotMaterial? {
        let handle = try Handle(method)
        let answers = try devices().map { (device: $0, knows: try $0.knows(handle)) }
        var candidates = answers.filter { $0.knows == true }.map(\.device)
        if candidates.isEmpty { candidates = answers.filter { $0.knows == nil }.map(\.device) }
        guard !method.usesPIN || candidates.count <= 1 else { throw Self.several }
        for device in candidates {
            let pin = try method.usesPIN ? pin(for: label) : nil
            holder.requestTouch(for: .open(label))
            switch try device.secret(of: handle, pin: pin) {
            case .secret(let material, _): return material
            case .refusal(.unknownCredential): continue
            case .refusal(let status): throw status.error
            }
        }
        return nil
    }

    /// Prepares a slot for the one key that is plugged in and opens none of `slots`.
    package func enroll(_ label: Label, usesPIN: Bool, beside slots: [Slot], created: Timestamp) throws -> NewSlot {
        let device = try newDevice(beside: slots)
        try device.checkSuitability(withPIN: usesPIN)
        let pin = try usesPIN ? pin(for: label) : nil
        holder.requestTouch(for: .makeCredential)
        var made = try device.makeCredential(pin: pin)
        if made == nil {
            // Many keys that have a PIN want it for this step, even if the slot is to work without.
            let pin = try self.pin(for: label)
            holder.requestTouch(for: .makeCredential)
            made = try device.makeCredential(pin: pin)
        }
        guard let handle = made else { throw Status.needsPIN.error }
        holder.requestTouch(for: .fetchSecret)
        switch try device.secret(of: handle, pin: pin) {
        case .refusal(let status): throw status.error
        case .secret(let material, _):
            if usesPIN { try checkThatPINGuards(material, of: handle, in: device) }
            let method = SecurityKeyMethod(usesPIN: usesPIN, handle: handle.bytes)
            return try NewSlot(label, method: method, material: material, created: created)
        }
    }

    /// A key of CTAP 2.0 gives the same secret with and without its PIN, so a thief would simply not send one.
    private func checkThatPINGuards(_ material: SlotMaterial, of handle: Handle, in device: Device) throws {
        holder.requestTouch(for: .checkPIN)
        switch try device.secret(of: handle, pin: nil) {
        case .refusal(.needsPIN), .refusal(.unknownCredential): return
        case .refusal(let status): throw status.error
        case .secret(let other, let isVerified):
            guard !isVerified, other.value.equals(material.value) else { return }
            throw VaultError(
                .usage, "this security key gives the same secret without its PIN, so the PIN would guard nothing",
                remedy: "use a newer one, or add it without a PIN")
        }
    }

    /// A key in two slots would go on working after either was removed, so one that has a slot is passed over.
    private func newDevice(beside slots: [Slot]) throws -> Device {
        var taken: Label?
        let free = try devices().filter { device in
            let own = try slots.first { try $0.securityKey.map { try device.knows(Handle($0)) == true } ?? false }
            taken = own?.label ?? taken
            return own == nil
        }
        if free.isEmpty, let taken {
            throw VaultError(
                .conflict, "that security key opens slot \(taken.quoted) already", remedy: "plug in the new one")
        }
        guard free.count == 1 else { throw Self.several }
        return free[0]
    }

    /// The keys that answer, of which there is at least one.
    private func devices() throws -> [Device] {
        var failure = Status.absent
        let devices = try (paths ?? Library.shared.get().discover()).compactMap { path -> Device? in
            do { return try Device(path: path) } catch let error as VaultError where error.kind == .locked {
                failure = error
                return nil
            }
        }
        guard !devices.isEmpty else { throw failure }
        return devices
    }

    private func pin(for label: Label) throws -> Box<Secret> {
        let pin = Box(try holder.pin(for: label))
        guard Self.pinSizes.contains(pin.value.count), !pin.value.bytes.contains(0) else {
            throw VaultError(
                .usage, "a PIN has 4 to 63 bytes, so this one was not sent to the security key", remedy: "try again")
        }
        return pin
    }

    private static let several = VaultError(
        .usage, "several security keys are plugged in, and nothing says which is meant",
        remedy: "unplug the others, or give its path in VAULTCTL_FIDO2_DEVICE")
}
