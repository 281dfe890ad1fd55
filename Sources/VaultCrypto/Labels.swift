import VaultBasics

// These strings are part of the stored formats, so none may ever change. The compiler refuses two that are equal.

/// What a derived key is for. Two keys with different labels are unrelated, whatever they derive from.
package enum KeyLabel: String, CaseIterable, Sendable {
    // From the effaceable secret, a credential or the master key.
    case keystore, effaceable, slot, bound, attempt, backup, argon2id, roster, presence
    case nvAuthorization = "nv authorization"
    case tpmAuthorization = "tpm authorization"
    case classKeys = "class keys"
    case membershipSeed = "membership seed"

    // From the device secret.
    case device, standing
    case deviceOnly = "device only"
    case deviceCheck = "device check"
    case inboxMAC = "inbox mac"
    case signIn = "sign-in"
    case storeCredentials = "store credentials"
    case attemptMark = "attempt mark"

    // From an account's keys, an item key or an X25519 agreement.
    case pages, journal, digest, log, inbox, blob, box
    case syncTag = "sync tag"

    // From a device's sync secrets, an epoch key or an invitation.
    case syncSigning = "sync signing"
    case syncBox = "sync box"
    case syncRelay = "sync relay"
    case backupSigning = "backup signing"
    case firstSeed = "first seed"
    case syncMembership = "sync membership"
    case syncWatch = "sync watch"
    case syncMover = "sync mover"
    case syncKeyring = "sync keyring"
    case syncEpoch = "sync epoch"
    case syncCheck = "sync check"
    case syncOlder = "sync older"
    case syncLabel = "sync label"
    case syncSegments = "sync segments"
    case syncCheckpoint = "sync checkpoint"
    case syncItemKeys = "sync item keys"
    case invitationCheck = "invitation check"
    case invitationTicket = "invitation ticket"
    case invitationSigning = "invitation signing"
    case invitationBox = "invitation box"
    case invitationKey = "invitation key"

    // From a shared account's paper key.
    case grantCheck = "grant check"
    case grantSigning = "grant signing"
    case grantBox = "grant box"
    case grantRelay = "grant relay"
    case grantSecret = "grant secret"
    case grantSnapshot = "grant snapshot"
    case grantFingerprint = "grant fingerprint"
    case recoveryCheck = "recovery check"
    case recoverySigning = "recovery signing"
    case recoveryBox = "recovery box"
    case recoverySecret = "recovery secret"

    package var text: String { "vaultctl/1/" + rawValue }
}

/// What a sealed, signed or hashed thing is, so that none can be passed off as one of another kind.
package enum DataKind: String, CaseIterable, Sendable {
    // In the keystore and the TPM.
    case roster
    case masterKey = "master key"
    case classKey = "class key"
    case membershipSeed = "membership seed"
    case databaseKey = "database key"
    case fileKey = "file key"
    case inboxMACKey = "inbox mac key"
    case inboxKey = "inbox key"
    case nvIndex = "nv index"

    // In an account.
    case page, body, log, standing
    case journalHeader = "journal header"
    case journalFrame = "journal frame"
    case itemKey = "item key"
    case deviceOnlyItemKey = "device-only item key"
    case inboxEntry = "inbox entry"
    case inboxItemKey = "inbox item key"
    case signIn = "sign-in"
    case keptKey = "kept key"
    case syncRoot = "sync root"
    case syncKeyring = "sync keyring"
    case watch
    case storeCredentials = "store credentials"

    // In a store.
    case membership, segment, receipt, checkpoint, epoch, invitation, snapshot
    case sharedItemKey = "shared item key"
    case relayTicket = "relay ticket"
    case accountSecret = "account secret"
    case syncName = "sync name"

    // In a backup.
    case backupSignature = "backup signature"
    case backupPlan = "backup plan"

    package var text: String { "vaultctl/1/" + rawValue }
}

/// Associated data that says what a sealed thing is, and with `details`, where it belongs.
package func associatedData(_ kind: DataKind, _ details: (inout BinaryWriter) -> Void = { _ in }) -> Bytes {
    BinaryWriter.encode {
        $0.text(kind.text)
        details(&$0)
    }
}
