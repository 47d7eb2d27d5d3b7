"""The system calls that confined code may make. Every other one fails with EPERM.

Absent on purpose: sockets, new processes, exec, ptrace, links, changing a file's
mode, owner or times (which Landlock does not cover), raising limits, and shared memory.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import termios

from seccompy import Action, ArgCmp, CmpOp, Filter

_FILES = """read write readv writev pread64 pwrite64 lseek close fstat stat lstat newfstatat statx
    statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64 getcwd chdir
    fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync
    sendfile dup dup2 dup3 pipe pipe2 umask open openat"""
_MEMORY = "brk mmap munmap mremap mprotect msync mbind"
_TIME = """clock_gettime clock_getres gettimeofday time times getrusage nanosleep clock_nanosleep
    setitimer getitimer alarm pause poll ppoll select pselect6 futex sched_yield"""
_SELF = """rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending sigaltstack restart_syscall exit
    exit_group getpid getppid gettid getuid geteuid getgid getegid getrandom getrlimit uname
    sysinfo sched_getaffinity getcpu"""
_THREADS = """set_robust_list rseq madvise membarrier sched_getparam sched_getscheduler flock
    sched_get_priority_min sched_get_priority_max get_mempolicy"""
_CLONE_THREAD = 0x10000
_CONTROLS = {
    "fcntl": (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC),
    "ioctl": (termios.TCGETS, termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO),
}


def restrict(*, threads: bool) -> None:
    rules = Filter(default=Action.ERRNO | errno.EPERM)
    # Before Linux 6.2, Landlock lets a file that is not opened for writing be truncated.
    for call, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            empties = ArgCmp(flags, CmpOp.MASKED_EQ, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
            with contextlib.suppress(ValueError):
                rules.errno(call, errno.EPERM, args=[empties])
    for call in f"{_FILES} {_MEMORY} {_TIME} {_SELF} {_THREADS * threads}".split():
        with contextlib.suppress(ValueError):  # Arm lacks the oldest ones
            rules.allow(call)
    for call, commands in _CONTROLS.items():
        for command in commands:
            rules.allow(call, args={1: command})
    for call in ("kill", "tgkill"):
        rules.allow(call, args={0: os.getpid()})
    rules.allow("prlimit64", args={0: 0, 2: 0})  # reading its own limits
    if threads:
        rules.allow("clone", args=[ArgCmp(0, CmpOp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)])
        rules.errno("clone3", errno.ENOSYS)  # a filter cannot see its flags; libc then uses clone
    rules.load()
