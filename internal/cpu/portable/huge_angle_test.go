package portable

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestHugeAnglesAgreeWithLongArithmetic(t *testing.T) {
	// π/2 = 1 + 1/3 (1 + 2/5 (1 + 3/7 (1 + ...))).
	one, halfPi := new(big.Int).Lsh(big.NewInt(1), piBits), new(big.Int)
	for k := int64(piBits); k > 0; k-- {
		halfPi.Mul(halfPi, big.NewInt(k)).Quo(halfPi, big.NewInt(2*k+1)).Add(halfPi, one)
	}
	inverse := halfPi.Quo(one.Lsh(one, piBits), halfPi)
	half := new(big.Int).Lsh(big.NewInt(1), keptBits-1)

	// The last is the F64 nearest to a multiple of π/2.
	angles, r := []float64{0x1p40, math.MaxFloat64, 6381956970095103 * 0x1p797}, rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		angles = append(angles, math.Ldexp(1+r.Float64(), 40+r.IntN(983)))
	}
	for _, angle := range angles {
		for _, x := range []float64{angle, -angle} {
			fraction, exponent := math.Frexp(x)
			product := big.NewInt(int64(fraction * 0x1p53))
			product.Mul(product, inverse).Rsh(product, uint(piBits+53-exponent-keptBits))
			whole := new(big.Int).Rsh(new(big.Int).Add(product, half), keptBits)
			left, _ := product.Sub(product, new(big.Int).Lsh(whole, keptBits)).Float64()
			wantTurns, wantRest := int(2*whole.Bit(1)+whole.Bit(0)), math.Ldexp(left, -keptBits)*(math.Pi/2)
			if turns, rest := quarterTurns(x); turns != wantTurns || rest != wantRest {
				t.Fatalf("%x is %d turns and %x, not %d and %x", x, wantTurns, wantRest, turns, rest)
			}
		}
	}
}
