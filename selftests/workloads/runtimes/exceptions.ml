(* SPDX-License-Identifier: GPL-2.0-only *)
(* Exceptions from OCaml and from C, calls into C and back, and garbage.
   Each function whose name starts with "leaf" has just one chain of callers, but for recursion. *)
module Table = Map.Make (Int)

exception Found of int

let[@inline always] mix x rounds =
  let x = ref x in
  for _ = 1 to rounds do x := (!x * 2862933555777941757) + 1 done;
  !x

let[@inline never] leaf_caught x = mix x 40
let[@inline never] leaf_failed x = mix x 41
let[@inline never] leaf_nested x = mix x 42
let[@inline never] leaf_forced x = mix x 43

let[@inline never] rec dive depth x =
  if depth > 0 then 1 + dive (depth - 1) (x + 1)
  else if x land 2 = 0 then raise (Found x)
  else raise_notrace (Found x)

let[@inline never] catch x = try dive (x land 7) x with Found y -> leaf_caught y + 1
let[@inline never] parse x = try int_of_string "x" with Failure _ -> leaf_failed x + 1

(* Only one of its frames has a handler, and that is neither the innermost nor the outermost. *)
let[@inline never] rec nest depth x =
  if depth = 0 then raise (Found x)
  else if depth = 3 then try nest (depth - 1) x + 1 with Found y -> leaf_nested y + 1
  else nest (depth - 1) x + 1

let[@inline never] allocate x =
  let table = ref Table.empty in
  for i = 1 to 12 do table := Table.add (x * i mod 31) (string_of_int i) !table done;
  Hashtbl.hash (List.sort compare (Table.bindings !table))

(* The collector, which is C, calls a finaliser. *)
let finalised = ref 0
let[@inline never] finalise x = finalised := leaf_forced !x + 1

let[@inline never] step x =
  if x land 15 = 0 then Gc.finalise finalise (ref x);
  if x land 255 = 17 then Gc.full_major ();
  Printexc.record_backtrace (x land 31 = 0);
  catch x + parse x + nest 5 x + if x land 7 = 0 then allocate x else 0

let () =
  let sum = ref 0 in
  for i = 1 to int_of_string Sys.argv.(1) do sum := !sum + step i done;
  exit (Bool.to_int (!sum = 0))
