// The compiler puts the length of this call's file path into the program, so builds in two directories would differ.
// A fixed name prevents that.
#sourceLocation(file:"lending",line:1)
/// Lets `body` keep `function` in an object. That object must be gone when `body` returns, or the program traps.
package func lending<Input, Output, Result>(
    _ function: (Input) throws -> Output, to body: (@escaping (Input) throws -> Output) throws -> Result
) throws -> Result {
    try withoutActuallyEscaping(function, do: body)
}
#sourceLocation()
