//go:build !unix && !windows

package run

import (
	"errors"
	"runtime"
)

func mapExecutable([]byte) (entry uintptr, unmap func(), err error) {
	return 0, nil, errors.New("not supported on " + runtime.GOOS)
}
