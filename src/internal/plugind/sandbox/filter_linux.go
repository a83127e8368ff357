package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data, and the instructions that a filter needs.
const (
	atCall, atArchitecture, atArguments = 0, 4, 16

	opLoad      = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	opAnd       = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
	opIfEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	opIfGreater = unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K
	opReturn    = unix.BPF_RET | unix.BPF_K
)

// filter is a seccomp program that allows whatever it does not mention.
type filter struct{ program []unix.SockFilter }

// newFilter kills a process of another architecture, whose calls have other
// numbers and would pass every rule. The numbers of x32 are above newestCall.
func newFilter() *filter {
	return &filter{[]unix.SockFilter{
		{Code: opLoad, K: atArchitecture},
		{Code: opIfEqual, K: architecture, Jt: 1},
		{Code: opReturn, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: opLoad, K: atCall},
		{Code: opIfGreater, K: newestCall, Jf: 1},
		fail(unix.ENOSYS),
	}}
}

func fail(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: opReturn, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func (f *filter) deny(errno unix.Errno, calls ...uint32) {
	for _, call := range calls {
		f.program = append(f.program, unix.SockFilter{Code: opIfEqual, K: call, Jf: 1}, fail(errno))
	}
}

// test looks at the low 32 bits of an argument, which is all that the kernel
// reads of those tested here.
type test struct {
	argument, mask, value uint32
	differs               bool
}

func masked(argument, mask, value uint32) test { return test{argument, mask, value, false} }
func is(argument, value uint32) test           { return masked(argument, ^uint32(0), value) }
func isNot(argument, value uint32) test        { return test{argument, ^uint32(0), value, true} }
func lacks(argument, bits uint32) test         { return masked(argument, bits, 0) }

// when is tests that must all hold.
type when []test

// allowOnly denies a call unless one of the cases holds.
func (f *filter) allowOnly(call uint32, cases ...when) {
	var body []unix.SockFilter
	for _, tests := range cases {
		for i, t := range tests {
			// A failed test jumps past the rest of its case.
			check := unix.SockFilter{Code: opIfEqual, K: t.value, Jf: uint8(3*(len(tests)-i-1) + 1)}
			if t.differs {
				check.Jt, check.Jf = check.Jf, 0
			}
			body = append(body, unix.SockFilter{Code: opLoad, K: atArguments + 8*t.argument}, unix.SockFilter{Code: opAnd, K: t.mask}, check)
		}
		body = append(body, unix.SockFilter{Code: opReturn, K: unix.SECCOMP_RET_ALLOW})
	}
	body = append(body, fail(unix.EPERM))
	f.program = append(append(f.program, unix.SockFilter{Code: opIfEqual, K: call, Jf: uint8(len(body))}), body...)
}

// load binds the calling thread.
func (f *filter) load() error {
	f.program = append(f.program, unix.SockFilter{Code: opReturn, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(f.program)), Filter: &f.program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
