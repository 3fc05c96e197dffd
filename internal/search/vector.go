package search

import "math"

// Vector is an embedding at one byte a dimension. It never changes.
type Vector struct {
	values []byte // each an int8
	length float64
}

// Quantize returns the vector of a model's numbers, or nil if they have no direction.
func Quantize(numbers []float64) *Vector {
	largest := 0.0
	for _, n := range numbers {
		largest = max(largest, math.Abs(n))
	}
	if !(largest > 0) || math.IsInf(largest, 0) {
		return nil
	}
	values := make([]byte, len(numbers))
	for i, n := range numbers {
		values[i] = byte(int8(math.Round(n / largest * math.MaxInt8)))
	}
	return VectorOf(values)
}

// VectorOf undoes [Vector.Bytes], or returns nil for bytes that have no direction.
func VectorOf(values []byte) *Vector {
	square := dot(values, values)
	if square == 0 {
		return nil
	}
	return &Vector{values, math.Sqrt(float64(square))}
}

// Bytes returns a byte for each dimension, which must not be changed.
func (v *Vector) Bytes() []byte { return v.values }

// Fits reports whether v, which may be nil, can be compared with another.
func (v *Vector) Fits(other *Vector) bool { return v != nil && len(v.values) == len(other.values) }

func (v *Vector) cosine(other *Vector) float64 {
	return float64(dot(v.values, other.values)) / (v.length * other.length)
}

// dot is most of a large search's time, and takes half as long in steps of eight.
func dot(a, b []byte) (sum int) {
	times := func(x, y byte) int { return int(int8(x)) * int(int8(y)) }
	i := 0
	for ; i+8 <= len(a); i += 8 {
		x, y := (*[8]byte)(a[i:i+8:i+8]), (*[8]byte)(b[i:i+8:i+8])
		sum += times(x[0], y[0]) + times(x[1], y[1]) + times(x[2], y[2]) + times(x[3], y[3]) +
			times(x[4], y[4]) + times(x[5], y[5]) + times(x[6], y[6]) + times(x[7], y[7])
	}
	for ; i < len(a); i++ {
		sum += times(a[i], b[i])
	}
	return sum
}
