package plan

// Share is the rows of a target table whose Columns hash, as under @RANGE, to some Parts out Of a number.
type Share struct {
	Parts   []int
	Of      int
	Columns []string
}
