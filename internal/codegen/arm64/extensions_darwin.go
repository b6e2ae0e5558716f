package arm64

import "golang.org/x/sys/unix"

func hasBF16() bool {
	present, err := unix.SysctlUint32("hw.optional.arm.FEAT_BF16")
	return err == nil && present != 0
}
