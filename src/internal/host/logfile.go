package host

import (
	"os"
	"runtime/debug"
	"sync"
)

const maxLogFile = 10 << 20

// logFile is the host's log. It keeps one earlier file, as host.log.1.
type logFile struct {
	path string

	mu   sync.Mutex
	file *os.File
	size int64
}

func openLog(path string) (*logFile, error) {
	l := &logFile{path: path}
	return l, l.open()
}

func (l *logFile) open() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_ = l.file.Close()
	l.file, l.size = file, 0
	if info, err := file.Stat(); err == nil {
		l.size = info.Size()
	}
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// Write never fails: a full disk must not silence the terminal as well.
func (l *logFile) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > maxLogFile && os.Rename(l.path, l.path+".1") == nil {
		_ = l.open()
	}
	n, _ := l.file.Write(line)
	l.size += int64(n)
	return len(line), nil
}

func (l *logFile) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}
