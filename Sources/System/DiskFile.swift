import Basics
import CSystem
import Glibc

/// A file on a real file system.
final class DiskFile: File {
    let descriptor: Int32
    private let path: String
    private var unflushed = 0

    init(owning descriptor: Int32, path: String) {
        self.descriptor = descriptor
        self.path = path
    }

    deinit { close(descriptor) }

    func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws -> Int {
        var done = 0
        while done < buffer.count, let base = buffer.baseAddress {
            let count = try call("read \(path.quoted)") {
                pread(descriptor, base + done, buffer.count - done, offset + done)
            }
            if count == 0 { break }
            done += count
        }
        return done
    }

    func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws {
        var done = 0
        while done < bytes.count, let base = bytes.baseAddress {
            done += try call("write \(path.quoted)") {
                pwrite(descriptor, base + done, bytes.count - done, offset + done)
            }
        }
        // Letting the disk work alongside us leaves little for the sync at the end. That sync reports any failure.
        unflushed += done
        if unflushed >= 16 << 20 {
            unflushed = 0
            _ = shim_start_writeback(descriptor)
        }
    }

    func size() throws -> Int { try FileStatus(of: descriptor, path: path).size }
    func truncate(to size: Int) throws { try call("truncate \(path.quoted)") { ftruncate(descriptor, size) } }
    func sync() throws { try call("sync \(path.quoted)") { fdatasync(descriptor) } }

    func tryLock(_ byte: Int, _ mode: LockMode) throws -> Bool {
        var request = Self.request(mode == .shared ? F_RDLCK : F_WRLCK, byte)
        return try call("lock \(path.quoted)") {
            let result = fcntl(descriptor, shim_f_ofd_setlk, &request)
            return result == -1 && (errno == EAGAIN || errno == EACCES) ? 1 : result
        } == 0
    }

    func unlock(_ byte: Int) {
        var request = Self.request(F_UNLCK, byte)
        _ = fcntl(descriptor, shim_f_ofd_setlk, &request)
    }

    func foreignLock(on byte: Int) throws -> Range<Int>? {
        var request = Self.request(F_WRLCK, byte)
        try call("test a lock on \(path.quoted)") { fcntl(descriptor, shim_f_ofd_getlk, &request) }
        guard request.l_type != F_UNLCK else { return nil }
        return request.l_start..<(request.l_len == 0 ? Int.max : request.l_start + request.l_len)
    }

    private static func request(_ type: Int32, _ byte: Int) -> flock {
        flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: byte, l_len: 1, l_pid: 0)
    }
}

/// What `stat` says of a file.
package struct FileStatus {
    package let kind: FileKind
    package let size: Int
    package let permissions: Int
    package let owner: UInt32
    package let group: UInt32
    package let links: Int
    /// The device and inode numbers, which two paths share only if they name one file.
    package let identity: [UInt]

    init(_ status: stat) {
        kind =
            switch status.st_mode & S_IFMT {
            case S_IFREG: .file
            case S_IFDIR: .directory
            case S_IFLNK: .link
            default: .other
            }
        size = status.st_size
        permissions = Int(status.st_mode & 0o7777)
        owner = status.st_uid
        group = status.st_gid
        links = Int(status.st_nlink)
        identity = [status.st_dev, status.st_ino]
    }

    init(of descriptor: Int32, path: String) throws {
        var status = stat()
        try call("examine \(path.quoted)") { fstat(descriptor, &status) }
        self.init(status)
    }

    /// The status of what `path` leads to, or nil if it leads nowhere.
    package init?(path: String) {
        var status = stat()
        guard stat(path, &status) == 0 else { return nil }
        self.init(status)
    }
}
