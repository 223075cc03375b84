package optimum

// vector has a figure for each resource of a size.
type vector struct{ cpu, memory, pods float64 }

func vectorOf(s size) vector { return vector{float64(s[0]), float64(s[1]), float64(s[2])} }

func (v vector) dot(w vector) float64 { return v.cpu*w.cpu + v.memory*w.memory + v.pods*w.pods }

func (v vector) cross(w vector) vector {
	return vector{v.memory*w.pods - v.pods*w.memory, v.pods*w.cpu - v.cpu*w.pods, v.cpu*w.memory - v.memory*w.cpu}
}

// plane is the vectors whose product with normal is offset.
type plane struct {
	normal vector
	offset float64
}

// meet returns the one point on all three planes, by Cramer's rule. It is false if there is none, or if it has a negative part.
func meet(a, b, c plane) (vector, bool) {
	bc, ca, ab := b.normal.cross(c.normal), c.normal.cross(a.normal), a.normal.cross(b.normal)
	determinant := a.normal.dot(bc)
	if determinant == 0 {
		return vector{}, false
	}
	weights := vector{a.offset / determinant, b.offset / determinant, c.offset / determinant}
	point := vector{
		weights.dot(vector{bc.cpu, ca.cpu, ab.cpu}),
		weights.dot(vector{bc.memory, ca.memory, ab.memory}),
		weights.dot(vector{bc.pods, ca.pods, ab.pods}),
	}
	return point, point.cpu >= 0 && point.memory >= 0 && point.pods >= 0
}
