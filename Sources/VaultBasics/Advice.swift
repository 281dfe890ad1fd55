import Synchronization

/// A next step that `vaultctl` words as a command or a flag. A program that links the library gets plain words instead.
package enum Advice: Sendable, CustomStringConvertible {
    // Items.
    case listItems, listKeptVersions, listVersions, addVersion, setField, putAgain, putUnderNewName, allowEmpty
    case allowEmptyOrUnlock, removeRecursively, doNotTrim, replaceOutput, resolveConflict, fileInbox, untilResolved
    case removeItem, replaceFirst, includeBelow
    // The trash.
    case listTrash, restoreFromTrash, restoreAs, restoreRecursively, emptyTrash
    // Vaults and accounts.
    case createVault, chooseEmptyDirectory, chooseOtherDirectory, listAccounts, listOrAddAccount, wipeAgain
    case clearRemains
    // Keys.
    case unlock, endAgent, restartAgent, listSlots, addSlotFirst, addPasscodeSlot, chooseSlot, replaceKeySlot
    case addKeySlot, unbindOtherSlot, rebindSlot, listIndices, giveSecretKey, changeOriginal
    case claimEffaceable, addSecurityKey, addSecurityKeyWithPIN, addBackupSlot
    case setProtection(String)
    case enrollAgain(String)
    case moveEffaceable(String)
    // Damage and backups.
    case repair, mendCopy, verifyAndRetry, repairThenRotate, skipDamaged, acceptOlderVersion, joinAgain, restore
    case putKeystoreBack, discardDamaged
    case restoreElsewhere, restoreWithoutTPM, removeRemoteFirst, checkBackupFile, useUnchangedTar
    case useUnchangedBackup, inspectBackup, giveIdentity, nameRecipients, reportBug
    case listBackup, keepMoreVersions
    case restoreBeside(String)
    // Sync.
    case settleDispute, askForRole
    // Policy and sign-in.
    case signIn, signInWithScope, replacePolicy, listCapabilities, seePolicyExample, unlockToRefresh, mendPolicyFile
    case stepUp(String)

    /// A bare closure in a mutex is wrapped anew at each use, until calling it overflows the stack.
    private struct Wording {
        let words: @Sendable (Advice) -> String
    }

    private static let wording = Mutex(Wording(words: \.plainWords))

    /// Sets how this program words advice. Call it before any error is made.
    package static func setWording(_ words: @escaping @Sendable (Advice) -> String) {
        wording.withLock { $0 = Wording(words: words) }
    }

    package var description: String { Self.wording.withLock { $0 }.words(self) }

    var plainWords: String {
        switch self {
        case .listItems, .listAccounts, .listOrAddAccount, .listCapabilities: "check the name"
        case .listKeptVersions, .listVersions: "check the version"
        case .putAgain, .putUnderNewName, .setField, .acceptOlderVersion: "store it again"
        case .includeBelow: "name an item below it"
        case .resolveConflict: "resolve the conflict"
        case .settleDispute: "store a value that you trust"
        case .listBackup: "list what the backup holds"
        case .keepMoreVersions: "have the account keep more versions first"
        case .askForRole: "change it on a device that may write"
        case .untilResolved: "it is resolved"
        case .removeItem: "remove it"
        case .createVault: "create one, or open another path"
        case .chooseEmptyDirectory, .chooseOtherDirectory, .replaceOutput, .clearRemains: "choose another path"
        case .unlock, .unlockToRefresh, .stepUp, .allowEmptyOrUnlock, .fileInbox, .mendPolicyFile: "give a credential"
        case .endAgent, .restartAgent: "end the agent"
        case .giveSecretKey, .giveIdentity, .rebindSlot: "give a passcode or a secret key that opens it"
        case .addSecurityKey: "give a passcode or a key"
        case .repair, .skipDamaged: "repair the vault, or restore from a backup"
        case .restore, .restoreElsewhere, .restoreWithoutTPM: "restore from a backup"
        case .mendCopy: "the next write mends it"
        case .restoreFromTrash: "it is in the trash"
        case .checkBackupFile, .useUnchangedTar, .useUnchangedBackup, .inspectBackup: "use a backup as it was written"
        case .repairThenRotate: "repair the vault, then rotate again"
        case .wipeAgain: "wipe it again, with the TPM in reach"
        case .claimEffaceable: "first move its effaceable secret to the TPM again"
        case .enrollAgain(let name): "set the account's class to \(name) again"
        case .signIn, .signInWithScope: "sign in"
        case .setProtection(let name): "a change of class to \(name)"
        case .moveEffaceable(let storage): "a move of the effaceable secret to \(storage)"
        default: "see vaultctl's manual"
        }
    }
}

extension String {
    package static func advice(_ advice: Advice) -> String { advice.description }
}
