package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// program is an open executable and its checksum. It is this open file that is
// executed, so swapping the path after the hash changes nothing.
type program struct {
	path   string
	file   *os.File
	sha256 string
	hashed unix.Stat_t
}

func openProgram(path, pinned string) (_ *program, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("its program cannot be opened (%w); check its path", withoutPath(err))
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	p := &program{path: path, file: file}
	if err := unix.Fstat(int(file.Fd()), &p.hashed); err != nil || p.hashed.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.New("its program is not a regular file; check its path")
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, p.hashed.Size)); err != nil {
		return nil, fmt.Errorf("its program cannot be read (%w); check the disk", withoutPath(err))
	}
	if p.sha256 = hex.EncodeToString(hash.Sum(nil)); pinned != "" && p.sha256 != pinned {
		return nil, fmt.Errorf("its program's checksum is %.12s, not the pinned %.12s; if you changed it, run agent-core restart or update its sha256", p.sha256, pinned)
	}
	return p, nil
}

// unchanged is checked once the program runs, when the kernel bars further writes to it.
func (p *program) unchanged() bool {
	var now unix.Stat_t
	if runtime.GOOS != "linux" && (unix.Stat(p.path, &now) != nil || now.Ino != p.hashed.Ino) {
		return false
	}
	return unix.Fstat(int(p.file.Fd()), &now) == nil && now.Size == p.hashed.Size && now.Ctim == p.hashed.Ctim
}

// withoutPath keeps locations out of status reports.
func withoutPath(err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		return located.Err
	}
	return err
}
