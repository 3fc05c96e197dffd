package search

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// A dimension is a number from -63 to 63, in a byte that has zero added to it.
	zero = 64
	// evenBytes picks four of a word's eight dimensions, each with a byte of room above it.
	evenBytes = 0x00ff00ff00ff00ff
)

// Vector is an embedding at seven bits a dimension. It never changes.
type Vector struct {
	dimensions int
	words      []uint64 // eight dimensions each, the last filled up with zeros
	sum        int      // of the dimensions
	length     float64
}

// Quantize returns the vector of a model's numbers, or nil if they have no direction.
func Quantize(numbers []float64) *Vector {
	largest := 0.0
	for _, n := range numbers {
		largest = max(largest, math.Abs(n))
	}
	if largest == 0 {
		return nil
	}
	values := make([]byte, len(numbers))
	for i, n := range numbers {
		values[i] = byte(zero + math.Round(n/largest*(zero-1)))
	}
	return VectorOf(values)
}

// VectorOf undoes [Vector.Bytes], or returns nil for bytes that are no vector.
func VectorOf(values []byte) *Vector {
	v, squares := &Vector{dimensions: len(values), words: make([]uint64, (len(values)+7)/8)}, 0
	for i := range 8 * len(v.words) {
		n := 0
		if i < len(values) {
			n = int(values[i]) - zero
		}
		if n >= zero {
			return nil
		}
		v.words[i/8] |= uint64(n+zero) << (i % 8 * 8)
		v.sum, squares = v.sum+n, squares+n*n
	}
	if squares == 0 {
		return nil
	}
	v.length = math.Sqrt(float64(squares))
	return v
}

// Bytes returns a byte for each dimension.
func (v *Vector) Bytes() []byte {
	values := make([]byte, 0, 8*len(v.words))
	for _, word := range v.words {
		values = binary.LittleEndian.AppendUint64(values, word)
	}
	return values[:v.dimensions]
}

// Fits reports whether v, which may be nil, can be compared with another.
func (v *Vector) Fits(other *Vector) bool { return v != nil && v.dimensions == other.dimensions }

// cosines returns the function that compares a vector with v.
func (v *Vector) cosines() func(*Vector) float64 {
	reversed := make([]halves, len(v.words))
	for i, word := range v.words {
		word = bits.ReverseBytes64(word)
		reversed[i].even, reversed[i].odd = word>>8&evenBytes, word&evenBytes
	}
	return func(other *Vector) float64 {
		dot := int(multiply(other.words, reversed)) - zero*(v.sum+other.sum) - zero*zero*8*len(reversed)
		return float64(dot) / (v.length * other.length)
	}
}

// halves are the even and the odd dimensions of a word, each in reverse order.
type halves struct{ even, odd uint64 }

// multiply is most of a large search, so it takes four dimensions at a time. If each of two words has
// four 7-bit numbers 16 bits apart, in opposite orders, the top 16 bits of their product are the
// dot product. Inlined, it runs short of registers.
//
//go:noinline
func multiply(words []uint64, reversed []halves) (sum uint64) {
	for i, word := range words[:len(reversed)] {
		sum += (word&evenBytes)*reversed[i].even>>48 + (word>>8&evenBytes)*reversed[i].odd>>48
	}
	return sum
}
