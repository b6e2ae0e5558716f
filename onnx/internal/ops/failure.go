package ops

import (
	"fmt"
	"runtime"

	"github.com/tenon-ml/tenon"
)

// failure is the panic by which code in this package gives up. It never leaves the package.
type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// attempt returns f's failure, or that of a Tensor.Size in it.
func attempt(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		case *tenon.Error:
			err = r
		case runtime.Error, string:
			// A file can combine ranks and attributes in more wrong ways than the operators spell out.
			// The standard library panics with a string, as for a negative count.
			err = fmt.Errorf("its inputs and attributes do not fit together: %v", r)
		default:
			panic(r)
		}
	}()
	f()
	return nil
}
