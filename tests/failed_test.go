package tenon_test

import (
	"errors"
	"io"
	"regexp"
	"testing"

	"github.com/tenon-ml/tenon"
)

func init() {
	packageFunctions["Failed"] = func(op string, x tenon.Tensor) tenon.Tensor { return tenon.Failed("My"+op, x.Err()) }
}

func TestFailedIsPassedOnLikeAnyError(t *testing.T) {
	err := tenon.Failed("Read", io.EOF).Exp().Err()
	if !errors.Is(err, io.EOF) || !regexp.MustCompile(`^failed_test\.go:\d+: Read: EOF$`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
	if again := tenon.Failed("Other", err).Err(); again.Error() != err.Error() {
		t.Errorf("%v became %v", err, again)
	}
	if err := tenon.Failed("Read", nil).Err(); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("a nil error gives %v", err)
	}
}
