# Part of the plans' `verify`, in a place where a shell would overlook its failure: before `&&`, or before a pipe.
for file in tasks/*/"$1"; do [ ! -e "$file" ] || { echo "FAILED: $file"; exit 1; }; done
