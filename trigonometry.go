package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Tan returns the tangent of an angle in radians.
func (t Tensor) Tan() Tensor { return t.unary("Tan", ir.Tan) }

// Atan2 returns the angle of the point (x, t), from -π to π.
func (t Tensor) Atan2(x Tensor) Tensor { return t.binary("Atan2", ir.Atan2, x) }

// Asin returns the inverse sine, which is NaN for a float outside [-1, 1].
func (t Tensor) Asin() Tensor { return t.widened("Asin", dtype.Inexact, formula.Asin) }

// Acos returns the inverse cosine, which is NaN for a float outside [-1, 1].
func (t Tensor) Acos() Tensor { return t.widened("Acos", dtype.Inexact, formula.Acos) }

// Atan returns the inverse tangent.
func (t Tensor) Atan() Tensor { return t.widened("Atan", dtype.Inexact, formula.Atan) }

// Sinh returns the hyperbolic sine.
func (t Tensor) Sinh() Tensor { return t.widened("Sinh", dtype.Inexact, formula.Sinh) }

// Cosh returns the hyperbolic cosine.
func (t Tensor) Cosh() Tensor { return t.widened("Cosh", dtype.Inexact, formula.Cosh) }

// Asinh returns the inverse hyperbolic sine.
func (t Tensor) Asinh() Tensor { return t.widened("Asinh", dtype.Inexact, formula.Asinh) }

// Acosh returns the inverse hyperbolic cosine, which is NaN for a float below 1.
func (t Tensor) Acosh() Tensor { return t.widened("Acosh", dtype.Inexact, formula.Acosh) }

// Atanh returns the inverse hyperbolic tangent, which is NaN for a float outside [-1, 1].
func (t Tensor) Atanh() Tensor { return t.widened("Atanh", dtype.Inexact, formula.Atanh) }
