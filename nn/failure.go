package nn

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

// refusal is the panic by which code in this package gives up. It never leaves the package.
type refusal struct{ error }

func refuse(kind error, format string, args ...any) {
	panic(refusal{fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), kind)})
}

// require passes on the error of the first tensor that has failed or is absent.
func require(tensors ...tenon.Tensor) {
	for _, t := range tensors {
		if err := t.Err(); err != nil {
			panic(refusal{err})
		}
	}
}

// attempt returns what build does, or a tensor that carries its refusal or that of a Size in it.
func attempt(op string, build func() tenon.Tensor) (result tenon.Tensor) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			result = tenon.Failed(op, r.error)
		case *tenon.Error:
			result = tenon.Failed(op, r)
		default:
			panic(r)
		}
	}()
	return build()
}

func present(t tenon.Tensor) bool { return t != tenon.Tensor{} }

func requireRank(what string, t tenon.Tensor, rank int) {
	require(t)
	if t.Rank() != rank {
		refuse(tenon.ErrShape, "the %s must have rank %d, not be %v", what, rank, t.Shape())
	}
}
