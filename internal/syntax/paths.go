package syntax

// Path is one that a statement names.
type Path struct {
	Name string
	// Folder is where in a home such a file belongs. It is "." for one that is only read and may lie anywhere, and empty for one that belongs in none.
	Folder string
	Place  *Error
}

// Path is Text for the name of a file or a trail, and remembers it.
func (a *Args) Path(what, folder string) string {
	name := a.Text(what)
	a.paths = append(a.paths, Path{name, folder, a.Finding(Unsupported, "")})
	return name
}

// Paths returns those that have been read.
func (a *Args) Paths() []Path { return a.paths }
