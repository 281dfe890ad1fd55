import Glibc

extension Terminal {
    /// Whether this process may use the terminal now. One in the background would be stopped for trying.
    package var isInForeground: Bool { tcgetpgrp(channel.descriptor) == getpgrp() }
}
