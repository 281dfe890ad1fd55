import VaultBasics
import VaultCrypto
import VaultKeystore
import VaultModel
import VaultSystem

/// The person who holds the security keys.
package protocol KeyHolder: Sendable {
    /// A key's PIN. What it returns is tried on one key, and never again if wrong.
    func pin(for purpose: PINPurpose) throws -> Secret
    /// Called just before a key starts to wait for a touch.
    func requestTouch(for purpose: TouchPurpose)
}

package enum PINPurpose: Sendable {
    /// The slot is named if the key is known to be its own.
    case open(Label?)
    case enroll(slotUsesPIN: Bool)
}

package enum TouchPurpose: Sendable {
    case open(Label?)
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
        let (handle, devices) = try (Handle(method), devices())
        let answers = try devices.map { try $0.knows(handle) }
        let known = answers.firstIndex(of: true).map { devices[$0] }
        // A key that will not say is tried only if it is alone. Otherwise it could be sent another's PIN.
        guard let device = known ?? (answers == [nil] ? devices[0] : nil) else { return nil }
        let pin = try method.usesPIN ? pin(for: .open(known == nil ? nil : label)) : nil
        holder.requestTouch(for: .open(known == nil ? nil : label))
        switch try device.secret(of: handle, pin: pin) {
        case .secret(let material, _): return material
        case .refusal(let status) where status.isUnknownCredential || status == .needsPIN && known == nil: return nil
        case .refusal(.needsPIN):
            throw Status.locked(
                "the security key is now set to want its PIN every time, and slot \(label.quoted) was made without",
                "turn that setting off, or give a passcode or a key and replace the slot", "refused")
        case .refusal(let status): throw status.error
        }
    }

    /// Prepares a slot for the one key that is plugged in and opens none of `slots`.
    package func enroll(_ label: Label, usesPIN: Bool, beside slots: [Slot], created: Timestamp) throws -> NewSlot {
        let device = try newDevice(beside: slots)
        try device.checkSuitability(withPIN: usesPIN)
        let pin = try usesPIN ? pin(for: .enroll(slotUsesPIN: true)) : nil
        let handle = try makeCredential(in: device, pin: pin, beside: slots)
        // Opening starts with this question, so a key that denies its own credential would never open the slot.
        guard try device.knows(handle) != false else {
            throw VaultError(
                .usage, "the security key hides its credentials until it is given its PIN", remedy: "use another")
        }
        holder.requestTouch(for: .fetchSecret)
        switch try device.secret(of: handle, pin: pin) {
        case .refusal(let status): throw status.error
        // That secret would be lost with the fingerprint, though the PIN gives the same.
        case .secret(_, isVerified: true) where !usesPIN: throw Status.needsPIN.error
        case .secret(let material, _):
            if usesPIN { try checkThatPINGuards(material, of: handle, in: device) }
            let method = SecurityKeyMethod(usesPIN: usesPIN, handle: handle.bytes)
            return try NewSlot(label, method: method, material: material, created: created)
        }
    }

    private func makeCredential(in device: Device, pin: Box<Secret>?, beside slots: [Slot]) throws -> Handle {
        // The key refuses if one of these is its own.
        let doubtful = try slots.compactMap(\.securityKey).map(Handle.init).filter { try device.knows($0) == nil }
        holder.requestTouch(for: .makeCredential)
        if let handle = try device.makeCredential(pin: pin, excluding: doubtful) { return handle }
        // Many keys that have a PIN want it for this step, even if the slot is to work without.
        let pin = try self.pin(for: .enroll(slotUsesPIN: false))
        holder.requestTouch(for: .makeCredential)
        guard let handle = try device.makeCredential(pin: pin, excluding: doubtful) else { throw Status.needsPIN.error }
        return handle
    }

    /// A key of CTAP 2.0 gives the same secret with and without its PIN, so a thief would simply not send one.
    private func checkThatPINGuards(_ material: SlotMaterial, of handle: Handle, in device: Device) throws {
        holder.requestTouch(for: .checkPIN)
        switch try device.secret(of: handle, pin: nil) {
        case .refusal(.needsPIN), .refusal(.fingerprintBlocked): return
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

    private func pin(for purpose: PINPurpose) throws -> Box<Secret> {
        let pin = Box(try holder.pin(for: purpose))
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
