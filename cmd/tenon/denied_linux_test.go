//go:build amd64 || arm64

package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/cpu/native"
)

// denyExecutableMemory has mprotect refuse PROT_EXEC in this process for good, as systemd's MemoryDenyWriteExecute does.
func denyExecutableMemory(t *testing.T) {
	const (
		load, equal, hasBits, result = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
		callNumber, thirdArgument    = 0, 32 // places in seccomp_data
	)
	filter := []unix.SockFilter{
		{Code: load, K: callNumber},
		{Code: equal, K: unix.SYS_MPROTECT, Jf: 3},
		{Code: load, K: thirdArgument},
		{Code: hasBits, K: unix.PROT_EXEC, Jf: 1},
		{Code: result, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: result, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // both calls must come from one thread
	defer runtime.UnlockOSThread()
	must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, err := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); err != 0 {
		t.Fatalf("seccomp: %v", err)
	}
}

func TestAProcessDeniedExecutableMemoryUsesPortable(t *testing.T) {
	const inChild = "TENON_TEST_DENIED"
	if os.Getenv(inChild) == "" {
		if !slices.ContainsFunc(native.Candidates(), func(name string) bool { _, err := native.Open(name); return err == nil }) {
			t.Skip("no code is generated for this processor")
		}
		child := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "TENON_BACKEND=")
		if output, err := child.CombinedOutput(); err != nil || !regexp.MustCompile("--- PASS: "+t.Name()).Match(output) {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	denyExecutableMemory(t)
	want := regexp.MustCompile(`back end +portable \(cannot get executable memory: operation not permitted\)\ncan run +portable\n`)
	if info := succeed(t, "", "info"); !want.MatchString(info) {
		t.Errorf("tenon info printed\n%s", info)
	}
	x := tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2)
	if got := must(tenon.Data[float32](x.MatMul(x).Add(x))); !slices.Equal(got, []float32{8, 12, 18, 26}) {
		t.Errorf("got %v", got)
	}
}
