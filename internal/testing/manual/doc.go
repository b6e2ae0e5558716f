// Package manual holds tests that run the code samples of the README and of docs.
package manual
