package arm64

import "golang.org/x/sys/unix"

func hasBF16() bool {
	const hwcap2, bf16 = 26, 1 << 14
	pairs, _ := unix.Auxv() // none, if it fails
	for _, pair := range pairs {
		if pair[0] == hwcap2 {
			return pair[1]&bf16 != 0
		}
	}
	return false
}
