package provider

import (
	"io"
	"time"

	"github.com/agent-core-system/agent-core-system/src/sdk/hostlink"
	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// Process names the arguments, beside Command, that shape a command. Each is
// optional. The host reads them itself, so a provider cannot change what runs.
type Process struct {
	// DirectoryArgument is a directory in the workspace, and StdinArgument is text.
	DirectoryArgument, StdinArgument string
	// HostsArgument lists the hosts that the command may reach.
	HostsArgument string
	// SecretsArgument maps environment variables to names of secrets, whose
	// stand-ins they get.
	SecretsArgument string
}

// Command is a running command. Read both streams to their end, and close them.
type Command struct {
	Stdout, Stderr io.ReadCloser
	call           *Call
}

// Exit is how a command ended.
type Exit struct {
	// Status is 128 plus the signal's number, if one ended it.
	Status int
	// Notes are what the caller should know about the sandbox.
	Notes []string
	// Masked and ReadOnly are some of the files that it could not read, and could not change.
	Masked, ReadOnly []string
}

// Start has the host run the call's command in a fresh sandbox, once. It is killed
// after timeout, unless that is 0, and when the call is cancelled or ends.
func (c *Call) Start(timeout time.Duration) (*Command, error) {
	spawn := &providerv1.Spawn{TimeoutMs: milliseconds(timeout)}
	got, err := c.askLink(&providerv1.Request{Kind: &providerv1.Request_Spawn{Spawn: spawn}})
	if err != nil {
		return nil, err
	} else if len(got.files) != 2 {
		hostlink.CloseFiles(got.files)
		return nil, Errorf("provider_error", "the command started, but the provider has too many files open to read it; run fewer at once")
	}
	return &Command{got.files[0], got.files[1], c}, nil
}

// Wait returns once the command and all that it started are gone. If the host or a
// limit ended it, the error is an *Error that says why, beside the Exit.
func (c *Command) Wait() (Exit, error) {
	got, err := c.call.askLink(&providerv1.Request{Kind: &providerv1.Request_Wait{Wait: &providerv1.Wait{}}})
	if why := got.GetExit().GetStopped(); why != nil {
		err = &Error{Code: why.GetCode(), Message: why.GetMessage()}
	}
	exit := got.GetExit()
	return Exit{int(exit.GetStatus()), exit.GetNotes(), exit.GetMasked(), exit.GetReadOnly()}, err
}

func milliseconds(d time.Duration) uint32 {
	return uint32(min(max(d+time.Millisecond-1, 0), 24*time.Hour).Milliseconds())
}
