package provider

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Entry describes a file. List gives only its Name and Type.
type Entry struct {
	Name string
	// Type is 0 for a regular file, fs.ModeDir, fs.ModeSymlink or fs.ModeIrregular.
	Type fs.FileMode
	Size int64
	// Permissions are the low twelve bits of its Unix mode.
	Permissions uint32
	Modified    time.Time
}

// Open has the host open a regular file for reading.
//
// A provider sees no files itself. This method and those that follow take a
// sealed path or, below an argument with Each reach, one that policy allows. They
// follow no symlink. An error is the host's *Error or, as from package os, an
// *fs.PathError; a device, pipe or socket gives ENXIO.
func (c *Call) Open(path string) (*os.File, error) {
	got, err := c.file(&providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_OPEN, Path: []byte(path)})
	if err != nil {
		return nil, err
	} else if len(got.files) != 1 {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.EMFILE}
	}
	return got.files[0], nil
}

// Stat describes a path, or the symlink at it.
func (c *Call) Stat(path string) (Entry, error) {
	entries, err := c.entries(providerv1.FileRequest_ACTION_STAT, path)
	if len(entries) == 0 {
		return Entry{}, err
	}
	return entries[0], nil
}

// List returns a directory's entries, by name.
func (c *Call) List(path string) ([]Entry, error) {
	return c.entries(providerv1.FileRequest_ACTION_LIST, path)
}

// WriteFile creates or replaces a file in one step, and keeps its mode. Missing
// directories are made.
func (c *Call) WriteFile(path string, content []byte) error {
	_, err := c.file(&providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_WRITE, Path: []byte(path), Content: content})
	return err
}

// AppendFile adds to the end of a file, which is made if it is missing.
func (c *Call) AppendFile(path string, content []byte) error {
	_, err := c.file(&providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_APPEND, Path: []byte(path), Content: content})
	return err
}

// MakeDirectory makes a directory and any missing above it. One that exists is no error.
func (c *Call) MakeDirectory(path string) error {
	_, err := c.file(&providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_MAKE_DIRECTORY, Path: []byte(path)})
	return err
}

// Move renames an argument with Tree reach to one that Receives it, which must not exist.
func (c *Call) Move(source, destination string) error {
	_, err := c.file(&providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_MOVE, Path: []byte(source), Destination: []byte(destination)})
	return err
}

// Remove deletes a path, and counts what it deleted. With tree, which needs Tree
// reach, it deletes all below it too.
func (c *Call) Remove(path string, tree bool) (removed int, err error) {
	request := &providerv1.FileRequest{Action: providerv1.FileRequest_ACTION_REMOVE, Path: []byte(path)}
	if tree {
		request.Action = providerv1.FileRequest_ACTION_REMOVE_TREE
	}
	got, err := c.file(request)
	return int(got.GetFile().GetRemoved()), err
}

var entryTypes = map[providerv1.FileEntry_Type]fs.FileMode{
	providerv1.FileEntry_TYPE_UNSPECIFIED: fs.ModeIrregular, providerv1.FileEntry_TYPE_DIRECTORY: fs.ModeDir, providerv1.FileEntry_TYPE_SYMLINK: fs.ModeSymlink,
}

func (c *Call) entries(action providerv1.FileRequest_Action, path string) (entries []Entry, err error) {
	got, err := c.file(&providerv1.FileRequest{Action: action, Path: []byte(path)})
	for _, e := range got.GetFile().GetEntries() {
		entries = append(entries, Entry{string(e.GetName()), entryTypes[e.GetType()], e.GetSize(), e.GetPermissions(), time.Unix(0, e.GetModifiedUnixNs())})
	}
	return entries, err
}

func (c *Call) file(request *providerv1.FileRequest) (reply, error) {
	if len(request.GetContent()) > providerv1.MaxWrite {
		return reply{}, Errorf("too_large", "one write is at most %d MiB; write less", providerv1.MaxWrite>>20)
	}
	got, err := c.askLink(&providerv1.Request{Kind: &providerv1.Request_File{File: request}})
	switch errno := syscall.Errno(got.GetFile().GetErrno()); errno {
	case 0:
		return got, err
	case syscall.ECANCELED:
		return got, Errorf("cancelled", "the call was cancelled")
	default:
		return got, &fs.PathError{Op: "use", Path: string(request.GetPath()), Err: errno}
	}
}
