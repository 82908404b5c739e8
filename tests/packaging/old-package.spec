# A stand-in for Job Monarch's package: its name, its paths, and what it does on removal.
# Release 1.1.2 has an init script; later ones have a unit (--define "with_systemd 1").
Name:      jobmonarch-jobmond
Version:   1.1.2
Release:   1
Summary:   A stand-in for tests
License:   Apache-2.0
BuildArch: noarch
AutoReq:   no

%description
Its daemon only sleeps.

%install
cd %{buildroot}
mkdir -p etc/sysconfig etc/rc.d/init.d usr/sbin usr/lib/systemd/system
printf '[DEFAULT]\nDAEMONIZE\t: 1\nBATCH_API\t: pbs\n' >etc/jobmond.conf
echo 'OPTIONS=""' >etc/sysconfig/jobmond
printf '#!/bin/sh\nexec sleep 600\n' >usr/sbin/jobmond.py
chmod +x usr/sbin/jobmond.py
ln -s jobmond.py usr/sbin/jobmond
%if 0%{?with_systemd}
printf '[Service]\nExecStart=/usr/sbin/jobmond\n[Install]\nWantedBy=multi-user.target\n' \
    >usr/lib/systemd/system/jobmond.service
%else
touch etc/rc.d/init.d/jobmond
%endif

%preun
%if 0%{?with_systemd}
systemctl disable --now jobmond.service
%else
rm -f /etc/rc.d/rc?.d/???jobmond
%endif

%files
%config(noreplace) /etc/jobmond.conf
/etc/sysconfig/jobmond
/usr/sbin/jobmond*
%if 0%{?with_systemd}
/usr/lib/systemd/system/jobmond.service
%else
/etc/rc.d/init.d/jobmond
%endif
