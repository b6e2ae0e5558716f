package run

import (
	"encoding/binary"
	"errors"
	"os"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

const entitlement = "com.apple.security.cs.allow-unsigned-executable-memory"

// checkSignature returns why the program may not run code that it wrote. Mapping the pages
// is no test: the system allows that, and then kills the process when it enters them.
var checkSignature = sync.OnceValue(func() error {
	const (
		statusRequest, entitlementsRequest = 0, 7
		hardenedRuntime                    = 0x10000
	)
	if runtime.GOOS == "ios" {
		return errors.New("iOS runs only signed code")
	}
	if binary.NativeEndian.Uint32(askSignature(statusRequest, 4))&hardenedRuntime == 0 {
		return nil
	}
	const broader = "com.apple.security.cs.disable-executable-page-protection"
	either := regexp.QuoteMeta(entitlement) + "|" + regexp.QuoteMeta(broader)
	granted := regexp.MustCompile(`<key>(` + either + `)</key>\s*<true`)
	if !granted.Match(askSignature(entitlementsRequest, 64<<10)) {
		return errors.New("the hardened runtime needs the entitlement " + entitlement)
	}
	return nil
})

// askSignature returns the answer of csops about this process, which is zeros if it has none.
func askSignature(request uintptr, bytes int) []byte {
	answer := make([]byte, bytes)
	_, _, _ = syscall.Syscall6(syscall.SYS_CSOPS, uintptr(os.Getpid()), request,
		uintptr(unsafe.Pointer(&answer[0])), uintptr(bytes), 0, 0)
	return answer
}
