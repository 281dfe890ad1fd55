import CVaultSystem
import Glibc
import VaultBasics

/// A file on a real file system.
final class DiskFile: File {
    let descriptor: Int32
    private let path: String
    private var writeback = Writeback()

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
        writeback.wrote(done, to: descriptor)
    }

    func size() throws -> Int { try FileStatus(of: descriptor, path: path).size }
    func truncate(to size: Int) throws { try call("truncate \(path.quoted)") { ftruncate(descriptor, size) } }
    func sync() throws { try call("sync \(path.quoted)") { fdatasync(descriptor) } }

    /// Starts to write the file to the disk, without waiting. A later `sync` reports any failure.
    func startWriteback() { _ = shim_start_writeback(descriptor) }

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

    func foreignLock(on byte: Int) throws -> Range<Int>? { try foreignLock(within: byte..<byte + 1) }

    func foreignLock(within bytes: Range<Int>) throws -> Range<Int>? {
        var request = Self.request(F_WRLCK, bytes.lowerBound)
        request.l_len = bytes.count
        try call("test a lock on \(path.quoted)") { fcntl(descriptor, shim_f_ofd_getlk, &request) }
        guard request.l_type != F_UNLCK else { return nil }
        return request.l_start..<(request.l_len == 0 ? Int.max : request.l_start + request.l_len)
    }

    private static func request(_ type: Int32, _ byte: Int) -> flock {
        flock(l_type: Int16(type), l_whence: Int16(SEEK_SET), l_start: byte, l_len: 1, l_pid: 0)
    }
}
