/// What a transaction has done that must be followed up outside the database.
package final class TransactionEffects {
    /// More names than this could not fit in an entry of the log, so they are only counted.
    private static let namesPerActivity = 50_000

    /// What to put in the log.
    package var activity: [Activity] = []
    /// What the user should hear once the transaction has committed.
    package var warnings: [String] = []
    /// The items that were removed here, and that the trash has kept.
    package var trashedItems: Set<ItemName> = []
    /// The blobs that rows have come to name, and those that they have ceased to.
    package private(set) var adoptedBlobs: Set<BlobID> = []
    package private(set) var releasedBlobs: Set<BlobID> = []

    package init() {}

    /// Notes, for the log, that this transaction does `action` to `name`.
    package func note(_ action: Activity.Action, _ name: ItemName) {
        guard let index = activity.lastIndex(where: { $0.action == action && $0.origin == nil }) else {
            return activity.append(Activity(action, names: [name.description]))
        }
        if activity[index].names.count < Self.namesPerActivity {
            activity[index].names.append(name.description)
        } else {
            activity[index].unnamed += 1
        }
    }

    /// Notes, once, that this transaction changes keys or settings.
    package func noteManagement() { if !activity.contains(Activity(.manage)) { activity.append(Activity(.manage)) } }

    package func adopt(_ blob: BlobID) { if releasedBlobs.remove(blob) == nil { adoptedBlobs.insert(blob) } }
    package func release(_ blob: BlobID) { if adoptedBlobs.remove(blob) == nil { releasedBlobs.insert(blob) } }
}
