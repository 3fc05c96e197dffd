package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCosineSurvivesQuantizingAndStoring(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pairs := [][2][]float64{{slices.Repeat([]float64{1}, 8192), slices.Repeat([]float64{1}, 8192)}, {{1, -1}, {-1, 1}}}
	for _, size := range []int{1, 7, 8, 9, 768} {
		a, b := make([]float64, size), make([]float64, size)
		for i := range size {
			a[i] = random.NormFloat64()
			b[i] = a[i] + random.NormFloat64()
		}
		pairs = append(pairs, [2][]float64{a, b})
	}
	for _, pair := range pairs {
		var ab, aa, bb float64
		for i, a := range pair[0] {
			ab, aa, bb = ab+a*pair[1][i], aa+a*a, bb+pair[1][i]*pair[1][i]
		}
		got, want := Quantize(pair[0]).cosines()(VectorOf(Quantize(pair[1]).Bytes())), ab/math.Sqrt(aa*bb)
		if math.Abs(got-want) > 0.01 {
			t.Errorf("%d dimensions: got %v, want %v", len(pair[0]), got, want)
		}
	}
}

// Vectors are stored so.
func TestVectorsKeepTheirBytes(t *testing.T) {
	if got := Quantize([]float64{-2, 0, 2}).Bytes(); !slices.Equal(got, []byte{1, 64, 127}) {
		t.Errorf("got %v", got)
	}
	if VectorOf([]byte{1, 128}) != nil || VectorOf([]byte{64}) != nil || VectorOf(nil) != nil {
		t.Error("bytes that are no vector were taken for one")
	}
}
