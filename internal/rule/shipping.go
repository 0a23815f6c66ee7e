package rule

// Host is a Manager that takes trails. Its files' paths start at the home, and may be empty.
type Host struct {
	Name              string
	Port              int
	TokenFile, CAFile string
	// TLS asks for that even on loopback.
	TLS bool
}

// Output is what a file says of one of its trails.
type Output struct {
	// Host is zero unless it is an RMTTRAIL.
	Host Host
	// Key names the one that encrypts it. Plain is set if the file says that none is to.
	Key   string
	Plain bool
}

// IsRemote reports whether it is an RMTTRAIL.
func (o Output) IsRemote() bool { return o.Host != Host{} }

// DefaultKey is the name of a key that is given none.
const DefaultKey = "default"
