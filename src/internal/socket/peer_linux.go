package socket

import "golang.org/x/sys/unix"

func peerOf(fd int) (Peer, error) {
	credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{UID: int(credentials.Uid), PID: int(credentials.Pid)}, nil
}
