package sandbox

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/agent-core-system/agent-core-system/src/internal/substrate/substratev1"
)

// newestCall is the last system call that these lists have considered. A later
// one may be a sibling of one that is denied, so it is answered ENOSYS.
const newestCall = unix.SYS_RSEQ_SLICE_YIELD

// Nobody may reach into other processes, the kernel or the mount table.
var forNobody = []uint32{
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_PROCESS_MADVISE,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_FANOTIFY_INIT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_LISTNS,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD, unix.SYS_REBOOT,
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_SETNS,
}

// Landlock governs none of these, and most work through a read-only descriptor.
var changeAttributes = slices.Concat(legacyAttributeCalls, []uint32{
	unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT, unix.SYS_FILE_SETATTR,
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
	unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
})

// Without namespaces, these reach what the user's other programs own.
var sharedObjects = []uint32{
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
	unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
	unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_IOPRIO_SET,
}

const (
	newNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	// socketType leaves out SOCK_CLOEXEC and SOCK_NONBLOCK.
	socketType = 0xf
)

func applySeccomp(spec *substratev1.Sandbox) error {
	isolated := Isolated(spec.GetConfinement().GetTier())
	f := newFilter()
	f.deny(unix.EPERM, forNobody...)
	// Its flags are behind a pointer. C libraries fall back to clone.
	f.deny(unix.ENOSYS, unix.SYS_CLONE3)
	f.allowOnly(unix.SYS_CLONE, when{lacks(0, newNamespace)})
	f.allowOnly(unix.SYS_UNSHARE, when{lacks(0, newNamespace|unix.CLONE_NEWTIME)})
	if spec.GetConfinement().GetLandlockAbi() < abiTruncate && (spec.GetProvider() || !isolated) {
		f.deny(unix.EPERM, unix.SYS_TRUNCATE)
	}
	if !isolated {
		f.deny(unix.EPERM, sharedObjects...)
		for _, call := range []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
			f.allowOnly(call, when{is(0, 0)})
		}
		f.allowOnly(unix.SYS_SETPRIORITY, when{is(0, unix.PRIO_PROCESS), is(1, 0)})
	}
	if spec.GetProvider() {
		f.deny(unix.EPERM, changeAttributes...)
		f.allowOnly(unix.SYS_IOCTL, when{is(1, unix.TCGETS)}, when{is(1, unix.TIOCGWINSZ)}, when{is(1, unix.TIOCINQ)}, when{is(1, fionbio)}, when{is(1, fioclex)})
	} else {
		f.allowOnly(unix.SYS_IOCTL, when{isNot(1, unix.TIOCSTI), isNot(1, unix.TIOCLINUX)})
	}
	limitSockets(f, spec, isolated)
	return f.load()
}

// Two ioctls that every C library uses, and that act only on the descriptor.
const (
	fionbio = 0x5421
	fioclex = 0x5451
)

func limitSockets(f *filter, spec *substratev1.Sandbox, isolated bool) {
	stream := masked(1, socketType, unix.SOCK_STREAM)
	if isolated && !spec.GetProvider() {
		// Not every family stops at a network namespace: vsock does not.
		f.allowOnly(unix.SYS_SOCKET, when{is(0, unix.AF_UNIX)}, when{is(0, unix.AF_INET)}, when{is(0, unix.AF_INET6)}, when{is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)})
		f.allowOnly(unix.SYS_SOCKETPAIR, when{is(0, unix.AF_UNIX)})
		return
	}
	// One end of a datagram pair can send to any socket that has a path.
	f.allowOnly(unix.SYS_SOCKETPAIR, when{is(0, unix.AF_UNIX), stream}, when{is(0, unix.AF_UNIX), masked(1, socketType, unix.SOCK_SEQPACKET)})
	switch {
	case spec.GetProvider():
		// It only listens for rpcplugind.
		f.allowOnly(unix.SYS_SOCKET, when{is(0, unix.AF_UNIX), stream})
		f.deny(unix.EPERM, unix.SYS_CONNECT)
	case len(spec.GetPorts()) == 0:
		f.deny(unix.EPERM, unix.SYS_SOCKET)
	default:
		// Landlock's port rule sees neither MPTCP, nor fast open, nor a listen with no bind.
		f.allowOnly(unix.SYS_SOCKET, when{is(0, unix.AF_INET), stream, is(2, 0)}, when{is(0, unix.AF_INET), stream, is(2, unix.IPPROTO_TCP)})
		f.allowOnly(unix.SYS_SENDTO, when{lacks(3, unix.MSG_FASTOPEN)})
		f.allowOnly(unix.SYS_SENDMSG, when{lacks(2, unix.MSG_FASTOPEN)})
		f.allowOnly(unix.SYS_SENDMMSG, when{lacks(3, unix.MSG_FASTOPEN)})
		f.deny(unix.EPERM, unix.SYS_LISTEN)
	}
}
